//! A direct-mapped cache of the codes of strings shorter than 32 bytes.
//!
//! ```text
//! key = the string, zero-padded to four 64-bit words, with its length in the last byte
//! entry = entries[hash_slots[hash(key) % hash_slots.len()]]
//! return entry.code if entry.key == key
//! ```
//!
//! Cost: O(1) per lookup, with one multiplication and no branch on the string's length.

use crate::column::StoredStr;
use crate::error::Result;
use crate::memory;

const PACKED_BYTES: usize = 32;
/// The minimum number of slots per string, which makes collisions rare.
const SLOTS_PER_ENTRY: usize = 32;
/// With more strings, the cache has the same memory latency as the hash table, and is disabled.
const MAX_ENTRY_COUNT: usize = 4096;

/// A string's bytes, then zeros, with its length in the last byte.
#[derive(Clone, Copy)]
pub struct PackedString([u64; 4]);

impl PackedString {
    /// Returns `None` if the string has `PACKED_BYTES` bytes or more, or if fewer than
    /// `PACKED_BYTES` bytes are readable from its start.
    #[inline(always)]
    pub fn new(StoredStr { bytes_from_start, len }: StoredStr) -> Option<Self> {
        static MASKS: [[u8; PACKED_BYTES]; 2] = [[0xff; PACKED_BYTES], [0; PACKED_BYTES]];
        let bytes =
            bytes_from_start.first_chunk::<PACKED_BYTES>().filter(|_| len < PACKED_BYTES)?;
        let mask = &MASKS.as_flattened()[PACKED_BYTES - len..][..PACKED_BYTES];
        let [bytes, mask] = [bytes, mask].map(bytemuck::pod_read_unaligned::<[u64; 4]>);
        let [a, b, c, d] = std::array::from_fn(|word| bytes[word] & mask[word]);
        Some(Self([a, b, c, d | ((len as u64) << 56).to_le()]))
    }

    /// Same as `new`, but copies `bytes` first, so that they may be at the end of a buffer.
    pub fn from_copy(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; PACKED_BYTES];
        padded.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Self::new(StoredStr { bytes_from_start: &padded, len: bytes.len() })
    }

    /// Returns a slot index below `slot_count`. A weak hash is safe, because a collision only
    /// causes a hash table lookup.
    #[inline(always)]
    fn compute_slot(self, slot_count: usize) -> usize {
        let Self([a, b, c, d]) = self;
        const HASH_SEEDS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xd1b5_4a32_d192_ed03];
        let product =
            u128::from(a ^ c.rotate_left(32) ^ HASH_SEEDS[0]) * u128::from(b ^ d ^ HASH_SEEDS[1]);
        ((product >> 64) as usize ^ (product >> 32) as usize) & slot_count.wrapping_sub(1)
    }
}

#[derive(Default)]
pub struct ShortStringCache {
    /// The first `MAX_ENTRY_COUNT` strings inserted, and their codes.
    entries: Vec<(PackedString, u32)>,
    /// Indices into `entries`. The length is zero or a power of two.
    hash_slots: Vec<u16>,
}

impl ShortStringCache {
    #[inline(always)]
    pub fn find(&self, key: PackedString) -> Option<u32> {
        if let Some(&entry_index) = self.hash_slots.get(key.compute_slot(self.hash_slots.len()))
            && let Some(&(PackedString(cached_words), code)) =
                self.entries.get(usize::from(entry_index))
            && (0..4).fold(0, |difference, word| difference | (cached_words[word] ^ key.0[word]))
                == 0
        {
            return Some(code);
        }
        None
    }

    pub fn insert(&mut self, key: PackedString, code: u32) -> Result<()> {
        if self.entries.len() == MAX_ENTRY_COUNT {
            self.hash_slots.clear();
            return Ok(());
        }
        let mut first_unindexed = self.entries.len();
        memory::push(&mut self.entries, (key, code))?;
        if self.hash_slots.len() < SLOTS_PER_ENTRY * self.entries.len() {
            (self.hash_slots, first_unindexed) =
                (memory::allocate_zeroed((4 * self.hash_slots.len()).max(2048))?, 0);
        }
        for (entry_index, (key, _)) in self.entries.iter().enumerate().skip(first_unindexed) {
            let slot_index = key.compute_slot(self.hash_slots.len());
            self.hash_slots[slot_index] = entry_index as u16;
        }
        Ok(())
    }
}
