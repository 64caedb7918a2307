//! Encodes a block of one or more key columns as group codes.
//!
//! ```text
//! groups = encode(keys[0])
//! for key in keys[1..]: groups = encode_pairs(groups, encode(key))
//! ```
//!
//! Cost: expected O(1) per row and key column.

use super::composite_keys::CompositeKeyEncoder;
use super::dense_range;
use super::encoder::Encoder;
use super::ranks::invert;
use super::vocabulary::Vocabulary;
use crate::column::Column;
use crate::error::{Argument, Result};
use crate::kernel::number::DenseRange;
use crate::kernel::{Code, get_level, recode, sort};
use crate::label::{Keys, Label};
use crate::memory::{self, Scratch};
use crate::strategy::InputStats;

/// The codes of one key column.
struct KeyEncoder {
    vocabulary: Vocabulary,
    /// Encodes pairs of (group code of the preceding keys, code of this key). Unused for the first
    /// key.
    pair_encoder: CompositeKeyEncoder,
}

/// The mapping from keys to group codes. It borrows no column, so it can serve many batches.
#[derive(Default)]
pub struct Groups {
    key_encoders: Vec<KeyEncoder>,
    codes: Scratch,
    key_codes: Scratch,
    /// The expected number of rows, which limits the size of the tables.
    row_count: usize,
}

impl Groups {
    /// Returns the initial dense range of each of `keys`, which all threads share.
    pub fn choose_ranges(keys: &[Column], row_count: usize) -> Result<Vec<DenseRange>> {
        let stats = Self::make_stats(row_count);
        keys.iter().map(|key| dense_range::sample_range(&[key], stats)).collect()
    }

    fn make_stats(row_count: usize) -> InputStats {
        InputStats { row_count, keeps_cells: true, ..InputStats::default() }
    }

    pub fn new(ranges: &[DenseRange], row_count: usize) -> Self {
        let make_encoder = |&range: &DenseRange| KeyEncoder {
            vocabulary: Vocabulary::new(range, Self::make_stats(row_count)),
            pair_encoder: CompositeKeyEncoder::default(),
        };
        Self {
            key_encoders: ranges.iter().map(make_encoder).collect(),
            row_count,
            ..Self::default()
        }
    }

    /// Same as `Vocabulary::has_shareable_codes`. Always false for composite keys.
    pub fn has_shareable_codes(&self) -> bool {
        self.key_encoders.len() <= 1
            && self
                .key_encoders
                .iter()
                .all(|key_encoder| key_encoder.vocabulary.has_shareable_codes())
    }

    /// Same as `Vocabulary::covers`. Always false for composite keys.
    pub fn covers(&self, other: &Self) -> bool {
        self.key_encoders.len() <= 1
            && (self.key_encoders.iter().zip(&other.key_encoders))
                .all(|(left, right)| left.vocabulary.covers(&right.vocabulary))
    }

    /// Returns the greatest group code plus 1.
    pub fn code_count(&self) -> usize {
        match &self.key_encoders[..] {
            [] => 1,
            [only] => only.vocabulary.code_count(),
            [.., last] => last.pair_encoder.pairs.len(),
        }
    }

    /// Encodes `len` rows from `start` of the key columns that `encoders` read.
    pub fn encode(&mut self, encoders: &mut [Encoder], start: usize, len: usize) -> Result<()> {
        let Some((first, rest)) = self.key_encoders.split_first_mut() else {
            return Ok(());
        };
        let groups = self.codes.get_slice_mut(len)?;
        first.encode(&mut encoders[0], start, groups)?;
        let mut code_count = first.vocabulary.code_count();
        for (key_encoder, encoder) in rest.iter_mut().zip(&mut encoders[1..]) {
            let codes = self.key_codes.get_slice_mut(len)?;
            key_encoder.encode(encoder, start, codes)?;
            key_encoder.pair_encoder.encode(
                groups,
                codes,
                [code_count, key_encoder.vocabulary.code_count()],
                self.row_count,
            )?;
            code_count = key_encoder.pair_encoder.pairs.len();
        }
        Ok(())
    }

    /// Returns the group codes of the `len` rows last encoded, or `None` if there are no keys.
    pub fn codes(&mut self, len: usize) -> Result<Option<&[u32]>> {
        Ok(if self.key_encoders.is_empty() { None } else { Some(self.codes.get_slice_mut(len)?) })
    }

    /// Returns the sorted keys of `codes`, which must be ascending, and `codes` in key order.
    pub fn sort_codes(&self, mut codes: Vec<u32>) -> Result<(Keys, Vec<u32>)> {
        let width = self.key_encoders.len();
        if width == 0 {
            return Ok((Keys::default(), vec![0]));
        } else if width == 1 {
            let (labels, codes) = self.key_encoders[0].vocabulary.sort_codes(codes)?;
            return Ok((Keys { labels, width }, codes));
        }
        // LSD radix sort: rank each key column's labels once, and stably sort the groups by rank,
        // last key first. A record is `[group, code of the remaining keys, rank]`.
        let mut records = memory::collect(codes.iter().map(|&code| [code, code, 0]))?;
        for (key_index, KeyEncoder { vocabulary, .. }) in self.key_encoders.iter().enumerate().rev()
        {
            let code_count = vocabulary.code_count();
            let ranks = invert(
                &vocabulary.sort_codes(memory::collect(0..code_count as u32)?)?.1,
                0,
                code_count,
            )?;
            for [_, prefix_code, rank] in &mut records {
                *rank = ranks[self.pop_key_code(key_index, prefix_code) as usize];
            }
            sort::radix_sort_by_keys(&mut records, [code_count], |&[_, _, rank]| [rank])?;
        }
        let mut labels = memory::collect((0..width * codes.len()).map(|_| Label::Null))?;
        for ((code, key), [group, ..]) in
            codes.iter_mut().zip(labels.chunks_mut(width)).zip(records)
        {
            let mut prefix_code = group;
            for (key_index, label) in key.iter_mut().enumerate().rev() {
                *label = self.key_encoders[key_index]
                    .vocabulary
                    .get_label(self.pop_key_code(key_index, &mut prefix_code));
            }
            *code = group;
        }
        Ok((Keys { labels, width }, codes))
    }

    /// Splits `group`, a code of the keys `0..=key_index`. Returns the code of key `key_index`, and
    /// sets `group` to the code of the preceding keys.
    fn pop_key_code(&self, key_index: usize, group: &mut u32) -> u32 {
        let mut key_code = *group;
        if key_index > 0 {
            (*group, key_code) = self.key_encoders[key_index].pair_encoder.pairs[key_code as usize];
        }
        key_code
    }
}

impl KeyEncoder {
    fn encode(&mut self, encoder: &mut Encoder, start: usize, out: &mut [u32]) -> Result<()> {
        if encoder.encode(start, &mut self.vocabulary, out)? {
            if encoder.column.name == Argument::Cluster {
                return Err(encoder.make_missing_value_error(start, out));
            }
            recode::replace(get_level(), out, u32::MISSING, u32::NO_CODE);
        }
        Ok(())
    }
}
