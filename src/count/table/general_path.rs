//! The general counting path: a scatter-add histogram.
//!
//! ```text
//! for each row, or each entry of a multilabel row:
//!     if the layout has a counter for its cell: counters[group, cell] += weight
//!     else: append (cell, weight) to the sparse entries
//! ```
//!
//! The cost is O(1) per row or entry. `add_unencoded` runs the same loop for `FusedEncode`, on
//! integers that the kernel encodes as it counts them.

use super::layout::CellTable;
use crate::count::accumulator::WeightedBlock;
use crate::count::cell::{Cell, SENTINEL_CODE};
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::kernel::number::{DenseRange, Number};
use crate::kernel::{Code, Prefetcher, get_level, histogram, pairs, recode};
use crate::source::{LabelOutcome, Lists, Pairs};
use crate::strategy::{FastPath, Layout, Trace};

impl<A: Counter> CellTable<A> {
    fn add_pairs<T: Number>(
        &mut self,
        label_columns: [&[T]; 2],
        dense_range: Option<DenseRange>,
        batch: &WeightedBlock<A>,
    ) -> usize {
        let block = pairs::PairBlock {
            label_columns,
            dense_range,
            groups: batch.groups,
            weights: batch.weights,
            prefetcher: batch.prefetcher,
        };
        let is_dense = self.layout == Layout::Dense;
        pairs::count_pairs(get_level(), block, self.table, is_dense, &mut self.counters)
    }

    /// Counts unencoded labels up to the first that is outside `dense_range`, and returns the
    /// number of rows counted.
    pub(super) fn add_unencoded<T: Number>(
        &mut self,
        label_columns: [&[T]; 2],
        dense_range: DenseRange,
        batch: &WeightedBlock<A>,
    ) -> usize {
        if !self.paths.contains(FastPath::FusedEncode) {
            return 0;
        }
        Trace::record_path(FastPath::FusedEncode);
        self.add_pairs(label_columns, Some(dense_range), batch)
    }

    pub(super) fn add_codes<C: Code + Number>(
        &mut self,
        Pairs { truth, pred, .. }: Pairs<C>,
        batch: &WeightedBlock<A>,
    ) -> Result<()> {
        if self.layout != Layout::Sparse {
            self.add_pairs([truth, pred], None, batch);
        }
        if matches!(self.layout, Layout::Sparse | Layout::DiagonalSparse) {
            let includes_diagonal = self.layout == Layout::Sparse;
            let (rows, mut len) = (self.buffers[0].get_slice_mut::<u32>(truth.len())?, 0);
            // Branchless filter: each row index is written, and `len` advances only if it is kept.
            // A branch would often be mispredicted.
            for (row, (t, p)) in (0..).zip(truth.iter().zip(pred)) {
                rows[len] = row;
                len += usize::from(includes_diagonal | (t != p));
            }
            self.sparse_entries.try_reserve(len)?;
            self.sparse_entries.extend(rows[..len].iter().map(|&row| row as usize).map(|row| {
                let cell = Cell::new(truth[row].into(), pred[row].into());
                (Cell { group: batch.group(row), ..cell }, batch.weights[row])
            }));
        }
        Ok(())
    }

    pub(super) fn add_entries(&mut self, lists: Lists, batch: &WeightedBlock<A>) -> Result<()> {
        let (table, len) = (self.table, lists.items.len());
        if self.layout == Layout::Sparse {
            self.sparse_entries.try_reserve(len)?;
            for (row, &weight) in batch.weights.iter().enumerate() {
                self.sparse_entries.extend(lists.row(row).iter().map(|&entry| {
                    let code = entry / 4;
                    let (truth, pred) = [(code, code), (code, 0), (0, code), (code, SENTINEL_CODE)]
                        [entry as usize % 4];
                    (Cell { group: batch.group(row), truth, pred }, weight)
                }));
            }
            return Ok(());
        }
        let [counter_indices, weights] = &mut self.buffers;
        let (counter_indices, weights) =
            (counter_indices.get_slice_mut(len)?, weights.get_slice_mut::<A::Weight>(len)?);
        recode::compute_entry_indices(get_level(), table, lists.items, counter_indices);
        if A::WEIGHTED || batch.groups.is_some() {
            for (row, &weight) in batch.weights.iter().enumerate() {
                let entry_range = lists.ends[row]..lists.ends[row + 1];
                let group_offset =
                    table.compute_counter_index(batch.group(row) * table.table_row_count, 0, 0);
                counter_indices[entry_range.clone()]
                    .iter_mut()
                    .for_each(|index| *index += group_offset);
                weights[entry_range].fill(weight);
            }
        }
        histogram::scatter(
            get_level(),
            counter_indices,
            weights,
            table,
            &mut self.counters,
            Prefetcher::default(),
        );
        Ok(())
    }

    /// Adds a `Block::Sums` of `row_count` rows to an ungrouped `Layout::ClassSums` table.
    pub(super) fn add_sums(&mut self, sums: &[u32], row_count: usize) {
        let table = self.table;
        let mut add = |table_row, code, row_count| {
            self.counters[table.compute_counter_index(table_row, code, 0) as usize]
                .add_rows(row_count)
        };
        for (table_row, sums) in (0..).zip(sums.chunks(sums.len() / 3)) {
            (1..).zip(sums).for_each(|(code, &sum)| add(table_row, code, sum));
        }
        add(LabelOutcome::Skipped as u32, 0, row_count as u32);
    }
}
