//! A direct-mapped hash table that counts rows by exact score, for input with many tied scores.
//!
//! ```text
//! slot = table[hash(key)]
//! if slot is empty: slot.key = key
//! if slot.key == key: slot.counters[class] += weight
//! else: report a collision, and the caller stores the row for sorting
//! ```
//!
//! A row costs O(1). There is no probing or eviction.

use crate::count::weighted_count::WeightedCount;
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::memory;

const LOG2_SLOT_COUNT: u32 = 11;
/// The key of an empty slot. No score maps to it.
const EMPTY_KEY: i64 = i64::MIN;

/// Each slot stores the first key that hashes to it, with counters for negative, positive and
/// dropped rows.
pub struct TieTable<A>(Vec<(i64, [A; 3])>);

impl<A: Counter> TieTable<A> {
    pub fn new() -> Result<Self> {
        Ok(Self(memory::collect((0..1 << LOG2_SLOT_COUNT).map(|_| (EMPTY_KEY, [A::zeroed(); 3])))?))
    }

    /// Counts a row and returns true, or returns false if another key occupies the slot of `key`.
    #[inline(always)]
    pub fn add(&mut self, key: i64, class: u8, weight: A::Weight) -> bool {
        let hash = (key as u64 ^ key as u64 >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (slot_key, counters) = &mut self.0[(hash >> (64 - LOG2_SLOT_COUNT)) as usize];
        if *slot_key != key {
            if *slot_key != EMPTY_KEY {
                return false;
            }
            *slot_key = key;
        }
        counters[class as usize].add(weight);
        true
    }

    /// Returns the keys in ascending order, each with its negative and positive counts.
    pub fn into_sorted(self) -> impl ExactSizeIterator<Item = (i64, [WeightedCount; 2])> {
        let Self(mut slots) = self;
        slots.retain(|(_, [negatives, positives, _])| {
            negatives.row_count() + positives.row_count() > 0
        });
        slots.sort_unstable_by_key(|&(key, _)| key);
        slots.into_iter().map(|(key, [negatives, positives, _])| {
            (
                key,
                [WeightedCount::from_counter(&negatives), WeightedCount::from_counter(&positives)],
            )
        })
    }
}
