//! Fast paths for unweighted one-byte codes: run-length counting and SIMD compare-and-count.
//!
//! ```text
//! run length:       for each run of equal (truth, pred): counter += run length
//! compare cells:    for each slot: counter += number of rows whose byte equals the slot's
//! compare diagonal: the same for diagonal slots; scatter-add the other rows
//! binary bytes:     count truth, pred and truth & pred; derive the four cells
//! ```
//!
//! With v bytes per vector, run-length counting costs O(rows / v + runs), and comparing costs
//! O(rows * slots / v).

use super::layout::CellTable;
use crate::count::accumulator::WeightedBlock;
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::kernel::{Prefetcher, get_level, histogram, pairs, recode, search};
use crate::source::Pairs;
use crate::strategy::{FastPath, Layout, Trace};

impl<A: Counter> CellTable<A> {
    /// Counts `pairs` and returns true, or returns false if no fast path applies.
    pub(super) fn add_bytes(&mut self, pairs: Pairs<u8>, batch: &WeightedBlock<A>) -> Result<bool> {
        if self.paths.contains(FastPath::RunLength) && self.add_runs(pairs, batch.prefetcher)? {
            Trace::record_path(FastPath::RunLength);
        } else if self.paths.contains(FastPath::CompareCells) {
            Trace::record_path(FastPath::CompareCells);
            self.add_cells_by_comparison(pairs, batch.prefetcher)?;
        } else if self.paths.contains(FastPath::CompareDiagonal) {
            Trace::record_path(FastPath::CompareDiagonal);
            self.add_diagonal_by_comparison(pairs, batch.weights, batch.prefetcher)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Adds `row_count` to one cell of a `Layout::Dense` or `Layout::ClassSums` table, in the
    /// replica selected by `replica_index`.
    #[inline(always)]
    fn add_to_cell(&mut self, [truth, pred]: [u32; 2], row_count: u32, replica_index: usize) {
        let table = self.table;
        let mut add = |table_row, code, row_count| {
            self.counters[table.compute_counter_index(table_row, code, replica_index) as usize]
                .add_rows(row_count)
        };
        if self.layout == Layout::Dense {
            add(truth, pred, row_count);
        } else {
            add(u32::from(truth != pred), truth, row_count);
            add(2, pred, row_count * u32::from(truth != pred));
        }
    }

    /// Counts unencoded bytes 0 and 1, whose codes are `zero_code` and `one_code`. With `booleans`,
    /// any nonzero byte is 1. Returns the length of the prefix that was counted.
    pub(super) fn add_flags(
        &mut self,
        [truth, pred]: [&[u8]; 2],
        booleans: bool,
        [zero_code, one_code]: [u32; 2],
    ) -> usize {
        if !self.paths.contains(FastPath::BinaryBytes) {
            return 0;
        }
        let len = truth.len() / 64 * 64;
        let ([both_count, truth_count, pred_count], max_byte) =
            histogram::count_flags(get_level(), &truth[..len], &pred[..len]);
        if max_byte > 1 && !booleans {
            return 0;
        }
        Trace::record_path(FastPath::BinaryBytes);
        self.add_to_cell([one_code, one_code], both_count, 0);
        self.add_to_cell([one_code, zero_code], truth_count - both_count, 0);
        self.add_to_cell([zero_code, one_code], pred_count - both_count, 0);
        self.add_to_cell(
            [zero_code, zero_code],
            len as u32 + both_count - truth_count - pred_count,
            0,
        );
        len
    }

    fn add_runs(
        &mut self,
        Pairs { truth, pred, .. }: Pairs<u8>,
        prefetcher: Prefetcher,
    ) -> Result<bool> {
        let mut scratch = std::mem::take(&mut self.buffers[0]);
        let run_ends = scratch.get_slice_mut(truth.len() + 64)?;
        let (run_count, mut start) =
            (search::find_run_ends(get_level(), truth, pred, run_ends, prefetcher), 0);
        for (run, &end) in run_ends[..run_count.unwrap_or(0)].iter().enumerate() {
            self.add_to_cell(
                [truth, pred].map(|codes| codes[start as usize].into()),
                end - start,
                run,
            );
            start = end;
        }
        self.buffers[0] = scratch;
        Ok(run_count.is_some())
    }

    /// Encodes each row's slot as one byte, then counts the bytes equal to each slot's value.
    fn add_cells_by_comparison(
        &mut self,
        Pairs { truth, pred, has_no_code }: Pairs<u8>,
        prefetcher: Prefetcher,
    ) -> Result<()> {
        let (level, table, code_count) = (get_level(), self.table, self.table.code_count);
        let make_target = |value: u32, table_row, code| {
            (value as u8, table.compute_counter_index(table_row, code, 0))
        };
        let bytes = self.buffers[0]
            .get_slice_mut::<u8>(truth.len().next_multiple_of(histogram::COUNT_EQUAL_TILE_BYTES))?;
        bytes[truth.len()..].fill(u8::MAX); // padding that equals no target
        let mut targets = Vec::with_capacity(80);
        if self.layout == Layout::Dense {
            recode::combine_pairs(level, truth, pred, bytes, |t, p| (t << 4) | p);
            for t in 1..code_count {
                targets.extend(
                    (u32::from(!has_no_code)..code_count).map(|p| make_target((t << 4) | p, t, p)),
                );
            }
        } else {
            recode::combine_pairs(level, truth, pred, bytes, |t, p| if t == p { 0 } else { p });
            targets.extend((1..code_count).map(|p| make_target(p, 2, p)));
            histogram::count_equal(
                level,
                bytes,
                &targets,
                &mut self.counters,
                Prefetcher::default(),
            );
            let false_negative_offset = code_count as u8;
            recode::combine_pairs(level, truth, pred, bytes, move |t, p| {
                if t == p { t } else { t + false_negative_offset }
            });
            targets.clear();
            targets.extend(
                (1..code_count)
                    .flat_map(|t| [make_target(t, 0, t), make_target(t + code_count, 1, t)]),
            );
        }
        targets.extend(has_no_code.then_some((0, 0)));
        histogram::count_equal(level, bytes, &targets, &mut self.counters, prefetcher);
        Ok(())
    }

    /// Counts diagonal cells by comparison and other rows individually, which is fast when most
    /// predictions are correct.
    fn add_diagonal_by_comparison(
        &mut self,
        Pairs { truth, pred, has_no_code }: Pairs<u8>,
        weights: &[A::Weight],
        prefetcher: Prefetcher,
    ) -> Result<()> {
        let (level, table, is_dense) = (get_level(), self.table, self.layout == Layout::Dense);
        let capacity = (truth.len() + 64).next_multiple_of(histogram::COUNT_EQUAL_TILE_BYTES);
        let mut buffers = self.buffers[0].get_slice_mut::<u8>(3 * capacity)?.chunks_mut(capacity);
        let [diagonal_codes, off_diagonal_truth, off_diagonal_pred] =
            std::array::from_fn(|_| buffers.next().unwrap_or_default());
        diagonal_codes[truth.len()..].fill(u8::MAX);
        let off_diagonal_count = search::split_diagonal(
            level,
            [truth, pred],
            diagonal_codes,
            [off_diagonal_truth, off_diagonal_pred],
        );
        let make_target = |code| {
            (code as u8, table.compute_counter_index(if is_dense { code } else { 0 }, code, 0))
        };
        let targets: Vec<_> =
            (u32::from(!has_no_code)..table.code_count).map(make_target).collect();
        histogram::count_equal(level, diagonal_codes, &targets, &mut self.counters, prefetcher);
        let label_columns =
            [&off_diagonal_truth[..off_diagonal_count], &off_diagonal_pred[..off_diagonal_count]];
        let off_diagonal_block = pairs::PairBlock {
            label_columns,
            dense_range: None,
            groups: None,
            weights: &weights[..off_diagonal_count],
            prefetcher: Prefetcher::default(),
        };
        pairs::count_pairs(level, off_diagonal_block, table, is_dense, &mut self.counters);
        Ok(())
    }
}
