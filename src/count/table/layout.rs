//! The memory layout of a `CellTable`, and merging one table into another that is at least as
//! large.

use hashbrown::HashSet;

use crate::count::cell::Cell;
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::kernel::table_shape::TableShape;
use crate::memory::{self, Scratch};
use crate::source::SourceKind;
use crate::strategy::{
    CodePath, Environment, FastPaths, InputStats, Layout, TablePlan, Trace, choose_fast_paths,
    choose_table,
};

pub struct CellTable<A: Counter> {
    pub(super) kind: SourceKind,
    pub(super) layout: Layout,
    pub(super) paths: FastPaths,
    pub(super) table: TableShape,
    pub(super) group_count: usize,
    /// The counters, in row-major order. Each group has a table row per true class in
    /// `Layout::Dense`, and per `LabelOutcome` in `Layout::ClassSums`. `Layout::DiagonalSparse` has
    /// the same shape as `Layout::ClassSums`.
    pub(super) counters: Vec<A>,
    /// The cell, by code, and the weight of each entry that has no counter.
    pub(super) sparse_entries: Vec<(Cell, A::Weight)>,
    /// The groups that have had a negative weight.
    pub(super) negative_weight_groups: HashSet<u32>,
    pub(super) buffers: [Scratch; 2],
}

impl<A: Counter> CellTable<A> {
    pub fn new(kind: SourceKind, stats: InputStats) -> Result<Self> {
        let environment = Environment::current();
        let TablePlan { layout, table_row_count, slot_count, log2_replicas } =
            choose_table(stats, environment);
        let paths = choose_fast_paths(stats, layout, environment);
        Trace::record_path(layout);
        if log2_replicas > 0 {
            Trace::record_path(CodePath::Replicas);
        }
        Ok(Self {
            kind,
            layout,
            paths,
            table: TableShape {
                code_count: stats.code_count as u32,
                table_row_count: table_row_count as u32,
                log2_replicas,
            },
            group_count: stats.group_count,
            counters: memory::allocate_zeroed(slot_count << log2_replicas)?,
            sparse_entries: Vec::new(),
            negative_weight_groups: HashSet::new(),
            buffers: Default::default(),
        })
    }

    /// Sums the replicas of each slot, leaving one counter per slot.
    pub(super) fn fold_replicas(&mut self) {
        let log2_replicas = std::mem::take(&mut self.table.log2_replicas);
        if log2_replicas > 0 {
            for slot in 0..self.counters.len() >> log2_replicas {
                let mut sum = A::zeroed();
                self.counters[slot << log2_replicas..][..1 << log2_replicas]
                    .iter()
                    .for_each(|&replica| sum.merge_from(replica));
                self.counters[slot] = sum;
            }
            self.counters.truncate(self.counters.len() >> log2_replicas);
        }
    }

    /// Adds the counters of `other`. Returns false if `other` has a different layout or is larger.
    pub(super) fn merge_table(&mut self, other: &mut Self) -> Result<bool> {
        let (destination, source) = (self.table, other.table);
        if other.group_count > self.group_count
            || source.code_count > destination.code_count
            || self.layout != other.layout
        {
            return Ok(false);
        }
        self.sparse_entries.try_reserve(other.sparse_entries.len())?;
        self.sparse_entries.append(&mut other.sparse_entries);
        self.negative_weight_groups.try_reserve(other.negative_weight_groups.len())?;
        self.negative_weight_groups.extend(&other.negative_weight_groups);
        other.fold_replicas();
        for (table_row, counters) in (0..).zip(other.counters.chunks(source.code_count as usize)) {
            let table_row = table_row / source.table_row_count * destination.table_row_count
                + table_row % source.table_row_count;
            let slots =
                &mut self.counters[destination.compute_counter_index(table_row, 0, 0) as usize..];
            let add = |(slot, &counter): (&mut A, &A)| slot.merge_from(counter);
            match destination.log2_replicas {
                0 => slots.iter_mut().zip(counters).for_each(add),
                log2_replicas => {
                    slots.iter_mut().step_by(1 << log2_replicas).zip(counters).for_each(add)
                }
            }
        }
        Ok(true)
    }
}
