//! Group keys that are computed instead of stored: each row's index, or a pseudorandom bucket.

use std::ops::Range;
use std::sync::Arc;

use crate::column::{Column, Decoder, NumberType, Numbers, Slice, Values};
use crate::error::Result;
use crate::memory::Scratch;

/// Large enough that resampling buckets has about the same variance as resampling their rows.
pub const BUCKET_COUNT: usize = 1024;

/// Returns the bucket of unit `index`, using the SplitMix64 hash.
#[inline(always)]
pub fn compute_bucket(seed: u64, index: u64) -> usize {
    let bits = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(seed);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> (64 - BUCKET_COUNT.ilog2()))
        as usize
}

/// Returns a column of `row_count` keys: buckets if `seed` is set, and otherwise row indices.
pub fn make_key_column(row_count: usize, seed: Option<u64>) -> Column {
    Column::from_values(row_count, Values::Numbers(Numbers::Decoded(Arc::new(SyntheticKeys(seed)))))
}

struct SyntheticKeys(Option<u64>);

impl Decoder for SyntheticKeys {
    fn decode<'a>(&self, rows: Range<usize>, out: &'a mut Scratch) -> Result<Slice<'a>> {
        let keys = out.get_slice_mut::<i64>(rows.len())?;
        let key = |row: usize| self.0.map_or(row, |seed| compute_bucket(seed, row as u64)) as i64;
        keys.iter_mut().zip(rows).for_each(|(slot, row)| *slot = key(row));
        Ok(Slice::I64(keys))
    }

    fn number_type(&self) -> NumberType {
        NumberType::I64
    }
}
