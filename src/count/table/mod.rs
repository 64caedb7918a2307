//! `CellTable`: the accumulator that produces `Counts`, in one of the layouts of `Layout`.

mod drain;
mod fast_paths;
mod general_path;
mod layout;

pub use layout::CellTable;

use super::accumulator::{Accumulator, Codes, WeightedBlock};
use super::class_sums::ClassSums;
use super::counts::Counts;
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::source::{Block, SourceKind};
use crate::strategy::{Environment, FastPaths, InputStats, Layout, choose_table};

impl<A: Counter> Accumulator for CellTable<A> {
    type Counter = A;
    type Counts = Counts;

    fn add(&mut self, batch: WeightedBlock<A>) -> Result<usize> {
        for row in batch.find_negative_weight_rows() {
            self.negative_weight_groups.try_reserve(1)?;
            self.negative_weight_groups.insert(batch.group(row));
        }
        match batch.block {
            Block::Int32(label_columns, dense_range) => {
                return Ok(self.add_unencoded(label_columns, dense_range, &batch));
            }
            Block::Int64(label_columns, dense_range) => {
                return Ok(self.add_unencoded(label_columns, dense_range, &batch));
            }
            Block::Flags { sides: label_columns, booleans, codes } => {
                return Ok(self.add_flags(label_columns, booleans, codes));
            }
            Block::Bytes(pairs) if self.add_bytes(pairs, &batch)? => {}
            Block::Bytes(pairs) => self.add_codes(pairs, &batch)?,
            Block::Codes(pairs) => self.add_codes(pairs, &batch)?,
            Block::Entries(lists) => self.add_entries(lists, &batch)?,
            Block::Sums(sums) => self.add_sums(sums, batch.weights.len()),
            Block::Scores { .. } => unreachable!("Block::Scores is counted by ScoreAccumulator"),
        }
        Ok(batch.weights.len())
    }

    fn paths(&self) -> FastPaths {
        self.paths
    }

    fn compute_resize(&self, stats: InputStats) -> Option<InputStats> {
        let (group_count, code_count) = (self.group_count, self.table.code_count as usize);
        // Geometric growth keeps the total cost of all resizes near that of the last one.
        let grow_capacity = |required: usize, current: usize, step: usize| {
            if required > current && current > 32 {
                required.max(current + step).min(1 << 30)
            } else {
                required.max(current)
            }
        };
        let step = if self.layout == Layout::ClassSums && group_count == 1 {
            code_count / 2
        } else {
            code_count
        };
        let has_new_codes = stats.group_count > group_count || stats.code_count > code_count;
        let resized = InputStats {
            group_count: grow_capacity(stats.group_count, group_count, group_count),
            code_count: grow_capacity(stats.code_count, code_count, step),
            ..stats
        };
        // Further batches can bring enough rows to amortize a counter for every cell.
        let has_better_layout = || {
            !self.layout.has_only_counters()
                && choose_table(resized, Environment::current()).layout.has_only_counters()
        };
        (has_new_codes || has_better_layout()).then_some(resized)
    }

    fn sparse_entry_count(&self) -> usize {
        self.sparse_entries.len()
    }

    fn merge_from(&mut self, other: &mut Self) -> Result<bool> {
        self.merge_table(other)
    }

    fn prepare_merge(&mut self) -> bool {
        self.fold_replicas();
        self.buffers = Default::default();
        self.layout.has_only_counters()
    }

    fn read_class_sums(&mut self, codes: &Codes) -> Option<Result<ClassSums>> {
        let has_sums = matches!(self.layout, Layout::ClassSums | Layout::DiagonalSparse);
        (has_sums && (self.kind, self.group_count) == (SourceKind::Labels, 1))
            .then(|| self.compute_class_sums(codes))
    }

    fn drain(self, codes: &Codes) -> Result<Counts> {
        self.into_counts(codes)
    }
}
