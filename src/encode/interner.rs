//! String interning: maps a string's stored bytes to its code without decoding them.
//!
//! ```text
//! if the string is in a direct-mapped cache: return its code
//! if the string is not in the hash table: append it to the arena, and insert a new code
//! return the code in the hash table
//! ```
//!
//! Cost: O(string length) per lookup.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::short_string_cache::{PackedString, ShortStringCache};
use crate::column::{StoredStr, StrVisitor};
use crate::error::Result;
use crate::kernel::Code;

const LOG2_CACHE_SLOTS: u32 = 10;

struct InternedString {
    hash: u64,
    bytes: Range<usize>,
    code: u32,
}

/// The codes of the strings seen so far, all in one encoding.
#[derive(Default)]
pub struct StringInterner {
    short_cache: ShortStringCache,
    table: HashTable<InternedString>,
    /// The concatenated bytes of all interned strings.
    arena: Vec<u8>,
    hasher: DefaultHashBuilder,
    /// A direct-mapped cache of (arena range, code), indexed by four bytes and the length of the
    /// string. It avoids the full hash, which branches on the length.
    cache_slots: Vec<(Range<usize>, u32)>,
}

impl StringInterner {
    /// Returns the code of `bytes`, calling `assign_code` if they are not yet interned.
    #[inline(never)]
    pub fn intern(
        &mut self,
        bytes: &[u8],
        assign_code: impl FnOnce() -> Result<u32>,
    ) -> Result<u32> {
        let hash = self.hasher.hash_one(bytes);
        if let Some(entry) = self.find_hashed(bytes, hash) {
            return Ok(entry.code);
        }
        self.arena.try_reserve(bytes.len())?;
        self.table.try_reserve(1, |entry| entry.hash)?;
        let (code, start) = (assign_code()?, self.arena.len());
        self.arena.extend(bytes);
        let interned = InternedString { hash, bytes: start..self.arena.len(), code };
        self.table.insert_unique(hash, interned, |entry| entry.hash);
        PackedString::from_copy(bytes).map_or(Ok(()), |key| self.short_cache.insert(key, code))?;
        Ok(code)
    }

    #[inline(always)]
    fn find_hashed(&self, bytes: &[u8], hash: u64) -> Option<&InternedString> {
        let is_match = |entry: &InternedString| self.arena[entry.bytes.clone()] == *bytes;
        self.table.find(hash, is_match)
    }

    pub fn find(&self, bytes: &[u8]) -> Option<u32> {
        self.find_hashed(bytes, self.hasher.hash_one(bytes)).map(|entry| entry.code)
    }

    /// Same as `find`, but faster for repeated strings.
    #[inline(always)]
    pub fn find_cached(&mut self, bytes: &[u8]) -> Option<u32> {
        let len = bytes.len();
        let sample = [0, len / 2, len.wrapping_sub(2), len.wrapping_sub(1)]
            .map(|index| bytes.get(index).copied().unwrap_or(0));
        let sample_hash =
            (u32::from_le_bytes(sample) ^ (len as u32) << 5).wrapping_mul(0x9e37_79b1);
        let slot_index = (sample_hash >> (32 - LOG2_CACHE_SLOTS)) as usize;
        // With more strings than this, cache collisions are too frequent.
        if self.table.len() > 1 << (LOG2_CACHE_SLOTS - 2) {
            return self.find(bytes);
        }
        match self.cache_slots.get(slot_index) {
            Some((arena_range, code @ 1..)) if self.arena[arena_range.clone()] == *bytes => {
                Some(*code)
            }
            _ => {
                let entry = self.find_hashed(bytes, self.hasher.hash_one(bytes))?;
                let (arena_range, code) = (entry.bytes.clone(), entry.code);
                self.cache_slots.resize(1 << LOG2_CACHE_SLOTS, (0..0, 0));
                self.cache_slots[slot_index] = (arena_range, code);
                Some(code)
            }
        }
    }
}

/// Encodes a chunk's rows from `start`, for each element of `out` that is still `NO_CODE`.
pub struct EncodeText<'e, C> {
    pub start: usize,
    pub interner: &'e mut StringInterner,
    /// Returns the code of stored bytes that are not in `interner`.
    pub encode_new_string: &'e mut dyn FnMut(&[u8]) -> Result<u32>,
    pub out: &'e mut [C],
}

impl<C: Code> StrVisitor for EncodeText<'_, C> {
    type Output = Result<()>;

    #[inline(never)]
    fn visit_strings<'a>(self, get_string: impl Fn(usize) -> StoredStr<'a>) -> Result<()> {
        let Self { start, interner, encode_new_string, out } = self;
        for (row, slot) in out.iter_mut().enumerate().filter(|(_, slot)| **slot == C::NO_CODE) {
            let string = get_string(start + row);
            let code =
                match PackedString::new(string).and_then(|key| interner.short_cache.find(key)) {
                    Some(code) => code,
                    None => (string.bytes())
                        .and_then(|bytes| interner.intern(bytes, || encode_new_string(bytes)))
                        .map_err(|error| error.offset_index(row))?,
                };
            *slot = C::truncate(code.into());
        }
        Ok(())
    }
}
