//! Conversion of a `CellTable`, indexed by code, to sorted counts indexed by label.
//!
//! ```text
//! find the class and group codes that occur, and sort them by label
//! table layouts:  write each non-empty counter, in that order
//! sparse layouts: renumber the entries, radix sort them, and sum the duplicates
//! ```
//!
//! The cost is O(slots + sparse entries), plus sorting the labels and keys.

use bytemuck::Zeroable;

use super::layout::CellTable;
use crate::count::accumulator::Codes;
use crate::count::cell::{Cell, SENTINEL_CODE};
use crate::count::class_sums::ClassSums;
use crate::count::counts::Counts;
use crate::count::merge::Merge;
use crate::count::weighted_count::{Totals, WeightedCount, WeightedCounts};
use crate::encode::{invert, list_used_codes};
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::kernel::sort;
use crate::source::SourceKind;
use crate::strategy::Layout;
use crate::{interrupt, memory};

/// Writes cells and counts in order into preallocated arrays of sufficient length.
struct CellWriter {
    cells: Vec<Cell>,
    weighted_counts: WeightedCounts,
    len: usize,
}

impl CellWriter {
    /// Writes a cell without branching: an empty one is overwritten by the next call. A branch
    /// would often be mispredicted.
    #[inline(always)]
    fn write_cell<A: Counter>(&mut self, group: u32, truth: u32, pred: u32, counter: A) {
        self.cells[self.len] = Cell { group, truth, pred };
        self.weighted_counts.set(self.len, counter);
        self.len += usize::from(counter.row_count() > 0);
    }
}

impl<A: Counter> CellTable<A> {
    pub(super) fn into_counts(mut self, codes: &Codes) -> Result<Counts> {
        self.fold_replicas();
        let (seen_groups, seen, max_cell_count) = self.find_used_codes()?;
        let column_count = if self.kind == SourceKind::Indicators {
            codes.classes.dense_range().len as usize
        } else {
            0
        };
        let seen = seen[1..].iter().enumerate().map(|(class, &seen)| seen || class < column_count);
        let (labels, class_order) = codes.classes.sort_codes(list_used_codes(1, seen)?)?;
        let (groups, group_order) =
            codes.groups.sort_codes(list_used_codes(0, seen_groups.into_iter())?)?;
        let mut writer = CellWriter {
            cells: memory::allocate_zeroed(max_cell_count + 1)?,
            weighted_counts: WeightedCounts::zeroed(max_cell_count + 1, A::WEIGHTED)?,
            len: 0,
        };
        if self.layout.has_only_counters() {
            let write = if self.layout == Layout::Dense {
                Self::write_dense_cells
            } else {
                Self::write_class_sum_cells
            };
            for (group, &code) in (0..).zip(&group_order) {
                write(&self, group, self.get_group_counters(code), &class_order, &mut writer);
            }
            interrupt::check_interrupt()?;
        } else {
            self.write_sparse_cells(&group_order, &class_order, &mut writer)?;
        }
        let CellWriter { mut cells, mut weighted_counts, len } = writer;
        cells.truncate(len);
        weighted_counts.truncate(len);
        let mut counts = Counts {
            kind: self.kind,
            groups,
            labels,
            cells,
            weighted_counts,
            totals: Totals::default(),
        };
        counts.totals = counts.compute_totals_in(0..len);
        if self.negative_weight_groups.is_empty() {
            Ok(counts)
        } else {
            counts.merge(&self.build_negative_weight_flags(codes)?)
        }
    }

    pub(super) fn compute_class_sums(&mut self, codes: &Codes) -> Result<ClassSums> {
        self.fold_replicas();
        let mut table_rows = self.counters.chunks(self.table.code_count as usize);
        let [tp, fn_, fp] = std::array::from_fn(|_| table_rows.next().unwrap_or_default());
        let seen = (1..tp.len())
            .map(|code| tp[code].row_count() | fn_[code].row_count() | fp[code].row_count() > 0);
        let (labels, order) = codes.classes.sort_codes(list_used_codes(1, seen)?)?;
        let mut totals = Totals {
            dropped_count: tp[0].row_count(),
            any_weight: !self.negative_weight_groups.is_empty(),
            ..Totals::default()
        };
        let mut sums = ClassSums::zeroed(self.kind, labels, A::WEIGHTED, totals)?;
        for (class, &code) in order.iter().enumerate() {
            let counters = [tp[code as usize], fn_[code as usize], fp[code as usize]];
            sums.set(class, counters);
            totals.add_counted(WeightedCount::from_counter(&counters[1]));
            totals.add_counted(WeightedCount::from_counter(&counters[0]));
        }
        sums.totals = totals;
        Ok(sums)
    }

    /// Returns counts with one sentinel cell for each group that had a negative weight.
    fn build_negative_weight_flags(&self, codes: &Codes) -> Result<Counts> {
        let mut group_codes = memory::collect(self.negative_weight_groups.iter().copied())?;
        group_codes.sort_unstable();
        let (groups, order) = codes.groups.sort_codes(group_codes)?;
        let mut flags = Counts::with_capacity(self.kind, groups, Vec::new(), true, order.len())?;
        let zero_weight = WeightedCount { row_count: 1, weight: Some(Default::default()) };
        (0..order.len() as u32).for_each(|group| {
            flags.push(Cell { group, truth: SENTINEL_CODE, pred: SENTINEL_CODE }, zero_weight)
        });
        Ok(flags)
    }

    /// Returns the counters of the group with this `code`.
    fn get_group_counters(&self, code: u32) -> &[A] {
        let len = self.table.table_row_count as usize * self.table.code_count as usize;
        &self.counters[code as usize * len..][..len]
    }

    /// Writes one group of a dense table. `class_order` contains the class codes, sorted by label.
    #[inline(never)]
    fn write_dense_cells(
        &self,
        group: u32,
        counters: &[A],
        class_order: &[u32],
        writer: &mut CellWriter,
    ) {
        writer.write_cell(group, 0, 0, counters[0]);
        for (truth, &code) in (1..).zip(class_order) {
            let table_row = &counters[self.table.compute_counter_index(code, 0, 0) as usize..];
            writer.write_cell(group, truth, 0, table_row[0]);
            for (pred, &code) in (1..).zip(class_order) {
                writer.write_cell(group, truth, pred, table_row[code as usize]);
            }
        }
    }

    #[inline(never)]
    fn write_class_sum_cells(
        &self,
        group: u32,
        counters: &[A],
        class_order: &[u32],
        writer: &mut CellWriter,
    ) {
        let mut table_rows = counters.chunks(self.table.code_count as usize);
        let [tp, fn_, fp, skipped] = std::array::from_fn(|_| table_rows.next().unwrap_or_default());
        writer.write_cell(group, 0, 0, tp[0]);
        for (class, &code) in (1..).zip(class_order) {
            writer.write_cell(group, 0, class, fp[code as usize]);
        }
        if let Some(&counter) = skipped.first() {
            writer.write_cell(group, 0, SENTINEL_CODE, counter);
        }
        for (class, &code) in (1..).zip(class_order) {
            writer.write_cell(group, class, 0, fn_[code as usize]);
            writer.write_cell(group, class, class, tp[code as usize]);
            if let Some(&counter) = skipped.get(code as usize) {
                writer.write_cell(group, class, SENTINEL_CODE, counter);
            }
        }
    }

    #[inline(never)]
    fn write_sparse_cells(
        &mut self,
        group_order: &[u32],
        class_order: &[u32],
        writer: &mut CellWriter,
    ) -> Result<()> {
        let entries = &mut self.sparse_entries;
        let is_diagonal = self.layout == Layout::DiagonalSparse;
        let sentinel_rank = class_order.len() as u32 + 1;
        let groups = invert(group_order, 0, self.group_count)?;
        let classes = invert(class_order, 1, self.table.code_count as usize)?;
        for (Cell { group, truth, pred }, _) in entries.iter_mut() {
            (*group, *truth) = (groups[*group as usize], classes[*truth as usize]);
            *pred = classes.get(*pred as usize).copied().unwrap_or(sentinel_rank);
        }
        if is_diagonal {
            // Placeholders for the diagonal cells, whose values are read from `counters` below.
            entries.try_reserve(class_order.len() + 1)?;
            entries.extend(
                (0..sentinel_rank).map(|class| (Cell::new(class, class), Zeroable::zeroed())),
            );
        }
        let bounds = [
            group_order.len(),
            sentinel_rank as usize,
            sentinel_rank as usize + usize::from(self.kind.is_multilabel()),
        ];
        sort::radix_sort_by_keys(entries, bounds, |(cell, _)| [cell.group, cell.truth, cell.pred])?;
        for duplicates in entries.chunk_by(|a, b| a.0 == b.0) {
            let (Cell { group, truth, pred }, mut counter) = (duplicates[0].0, A::zeroed());
            match is_diagonal && truth == pred {
                true => {
                    counter = self.counters[truth
                        .checked_sub(1)
                        .map_or(0, |class| class_order[class as usize])
                        as usize]
                }
                false => duplicates.iter().for_each(|&(_, weight)| counter.add(weight)),
            }
            writer.write_cell(
                group,
                truth,
                if pred == sentinel_rank { SENTINEL_CODE } else { pred },
                counter,
            );
        }
        Ok(())
    }

    /// Returns flags for the group codes and the class codes that occur, and an upper bound on the
    /// cell count.
    #[inline(never)]
    fn find_used_codes(&self) -> Result<(Vec<bool>, Vec<bool>, usize)> {
        let (code_count, is_dense) = (self.table.code_count as usize, self.layout == Layout::Dense);
        let mut groups = memory::allocate_zeroed::<bool>(self.group_count)?;
        let mut classes = memory::allocate_zeroed::<bool>(code_count)?;
        let mut cell_count = self.sparse_entries.len();
        for (group, is_used) in (0..).zip(&mut groups) {
            for (table_row, counters) in
                self.get_group_counters(group).chunks(code_count).enumerate()
            {
                let mut nonzero_count = 0;
                for (class, counter) in classes.iter_mut().zip(counters) {
                    *class |= counter.row_count() > 0;
                    nonzero_count += usize::from(counter.row_count() > 0);
                }
                if is_dense {
                    classes[table_row] |= nonzero_count > 0;
                }
                *is_used |= nonzero_count > 0;
                cell_count += nonzero_count;
            }
        }
        for &(Cell { group, truth, pred }, _) in &self.sparse_entries {
            (groups[group as usize], classes[truth as usize]) = (true, true);
            classes.get_mut(pred as usize).into_iter().for_each(|class| *class = true);
        }
        Ok((groups, classes, cell_count))
    }
}
