//! Finding equal ids with a lock-free, linear-probing hash table of row numbers.
//!
//! ```text
//! for each table, for each tile of its rows, on any thread:
//!     if the tile has the same ids as the first table has there: match those rows
//!     else for each row: probe from the slot of its id
//!         at an empty slot, claim it; at a slot with the same id, keep the lower row
//! ```
//!
//! Cost: expected O(rows). Integer ids in a narrow range index the table directly.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::ids::Ids;
use crate::error::Result;
use crate::kernel::prefetch::{prefetch, prefetch_element};
use crate::memory;
use crate::threads::Threads;

/// Each step of a probe runs over a tile of rows, so that their cache misses overlap.
const TILE_ROWS: usize = 64;
const ROWS_PER_ITEM: usize = 1 << 14;
/// The cost of one probe, in the unit of `Work::row_cost`.
const PROBE_COST: usize = 32;

/// Returns, for each row, an earlier row with the same id, or the row itself if there is none.
/// The tables have `row_counts` rows, whose ids are consecutive in `ids`.
pub fn find_earlier_rows(ids: &Ids, row_counts: &[usize], threads: Threads) -> Result<Vec<u32>> {
    let hasher = hashbrown::DefaultHashBuilder::default();
    let slot_count = ids.row_count() + ids.row_count() / 4 + 1;
    let split_hash =
        |hash: u64| (((u128::from(hash) * slot_count as u128) >> 64) as usize, hash as u32);
    match ids {
        Ids::Integers(values) => {
            let (min, max) = (values.iter())
                .fold((i64::MAX, i64::MIN), |(min, max), &id| (min.min(id), max.max(id)));
            let is_narrow = max.abs_diff(min) < slot_count as u64;
            let table = RowTable {
                slots: memory::allocate_zeroed(slot_count)?,
                tag_mask: compute_tag_mask(ids),
                locate: |row: usize| match is_narrow {
                    true => (values[row].abs_diff(min) as usize, 0),
                    false => split_hash(hasher.hash_one(values[row])),
                },
                get_id: |row: usize| &values[row],
                is_direct: is_narrow,
            };
            table.insert_tables(row_counts, threads)
        }
        Ids::Encoded { bytes, offsets } => {
            let get_id = |row: usize| &bytes[offsets[row]..offsets[row + 1]];
            let table = RowTable {
                slots: memory::allocate_zeroed(slot_count)?,
                tag_mask: compute_tag_mask(ids),
                locate: |row: usize| split_hash(hasher.hash_one(get_id(row))),
                get_id,
                is_direct: false,
            };
            table.insert_tables(row_counts, threads)
        }
    }
}

/// Returns the high bits that no row number plus one uses.
fn compute_tag_mask(ids: &Ids) -> u32 {
    !(u32::MAX.unbounded_shr((ids.row_count() as u32).leading_zeros()))
}

struct RowTable<L, G> {
    /// Zero if empty. Otherwise a row plus one, and in `tag_mask` some bits of its id's hash.
    slots: Vec<AtomicU32>,
    tag_mask: u32,
    /// Returns the first slot to probe for a row, and the hash bits for its tag.
    locate: L,
    get_id: G,
    /// Whether different ids always have different first slots.
    is_direct: bool,
}

impl<'a, Id, L, G> RowTable<L, G>
where
    Id: PartialEq + ?Sized + 'a,
    L: Fn(usize) -> (usize, u32) + Sync,
    G: Fn(usize) -> &'a Id + Sync,
{
    fn insert_tables(&self, row_counts: &[usize], threads: Threads) -> Result<Vec<u32>> {
        let mut earlier_rows = memory::allocate_zeroed::<u32>(row_counts.iter().sum())?;
        let mut table_start = 0;
        for &row_count in row_counts {
            let outputs = earlier_rows[table_start..][..row_count].chunks_mut(ROWS_PER_ITEM);
            let items = memory::collect(outputs.enumerate())?;
            let item_cost = PROBE_COST * ROWS_PER_ITEM.min(row_count);
            let corrections = threads.map_items(items, item_cost, |(item_index, out)| {
                let mut corrections = Vec::new();
                let offsets = (item_index * ROWS_PER_ITEM..).step_by(TILE_ROWS);
                for (offset, out) in offsets.zip(out.chunks_mut(TILE_ROWS)) {
                    let mut rows = offset..offset + out.len();
                    let is_aligned = rows.end <= table_start.min(row_counts[0])
                        && rows.all(|row| (self.get_id)(row) == (self.get_id)(table_start + row));
                    match is_aligned {
                        true => {
                            out.iter_mut().zip(offset as u32..).for_each(|(out, row)| *out = row)
                        }
                        false => self.insert_tile(table_start + offset, out, &mut corrections)?,
                    }
                }
                Ok(corrections)
            })?;
            for [displaced_row, row] in corrections.into_iter().flatten() {
                earlier_rows[displaced_row as usize] = row;
            }
            table_start += row_count;
        }
        Ok(earlier_rows)
    }

    /// Writes an earlier row to `out` for each row from `start`. If another thread has inserted a
    /// later row with the same id, appends `[that row, this row]` to `corrections`.
    fn insert_tile(
        &self,
        start: usize,
        out: &mut [u32],
        corrections: &mut Vec<[u32; 2]>,
    ) -> Result<()> {
        let mut probes = [(0, 0); TILE_ROWS];
        let probes = &mut probes[..out.len()];
        for (row, probe) in (start..).zip(&mut *probes) {
            let (slot, hash) = (self.locate)(row);
            prefetch_element(&self.slots, slot);
            *probe = (slot, hash & self.tag_mask);
        }
        if !self.is_direct {
            for ((slot, tag), candidate) in probes.iter_mut().zip(&mut *out) {
                let entry = self.skip_other_tags(slot, *tag);
                *candidate = (entry & !self.tag_mask).saturating_sub(1);
            }
            for &candidate in &*out {
                prefetch::<true>(std::ptr::from_ref((self.get_id)(candidate as usize)).addr());
            }
        }
        for ((row, &mut (slot, tag)), out) in (start as u32..).zip(probes).zip(out) {
            let other_row = self.insert_row(row, slot, tag);
            if other_row > row {
                memory::push(corrections, [other_row, row])?;
            }
            *out = other_row.min(row);
        }
        Ok(())
    }

    /// Advances `slot` to the first one that is empty or has this `tag`, and returns its entry.
    #[inline(always)]
    fn skip_other_tags(&self, slot: &mut usize, tag: u32) -> u32 {
        loop {
            let entry = self.slots[*slot].load(Relaxed);
            if entry == 0 || entry & self.tag_mask == tag {
                return entry;
            }
            *slot = self.get_next_slot(*slot);
        }
    }

    #[inline(always)]
    fn get_next_slot(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// Returns the row that the table had for the id of `row`, or `row` if it had none.
    #[inline(always)]
    fn insert_row(&self, row: u32, mut slot: usize, tag: u32) -> u32 {
        let (new_entry, to_row) = (tag | (row + 1), |entry: u32| (entry & !self.tag_mask) - 1);
        loop {
            let entry = self.skip_other_tags(&mut slot, tag);
            if entry == 0 {
                if self.slots[slot].compare_exchange(0, new_entry, Relaxed, Relaxed).is_ok() {
                    return row;
                }
            } else if self.is_direct
                || (self.get_id)(to_row(entry) as usize) == (self.get_id)(row as usize)
            {
                let is_earlier = entry < new_entry;
                return to_row(if is_earlier {
                    entry
                } else {
                    self.slots[slot].fetch_min(new_entry, Relaxed)
                });
            } else {
                slot = self.get_next_slot(slot);
            }
        }
    }
}
