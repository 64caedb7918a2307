//! Choosing the memory layout of the counters.

use super::overrides::{CodePath, Environment};
use super::stats::InputStats;

/// The size limit of a counter table.
const MAX_TABLE_BYTES: usize = 64 << 20;
/// A table must be cleared and scanned, which is amortized only up to this many counters a row.
const MAX_COUNTERS_PER_ROW: usize = 4;
/// A dense table takes one addition a row, but is faster only while it fits in the L1 cache.
const MAX_L1_DENSE_SLOTS: usize = 40 * 40;
const MIN_ROWS_PER_DENSE_SLOT: usize = 64;
/// The size limit of a table whose layout a test forces.
const MAX_FORCED_SLOTS: usize = 1 << 24;
/// The most counters for which comparing vectors is faster than one addition a row.
pub(super) const MAX_COMPARED_SLOTS: usize = 32;
/// The size limit of a table that gets replicas, and of one that gets 16 of them.
const MAX_REPLICATED_BYTES: usize = 4 << 20;
const MAX_HIGHLY_REPLICATED_BYTES: usize = 40 << 10;
/// For a series of batches: the least row count for which labels are encoded and tables are chosen.
pub const MIN_ENCODED_ROWS: usize = 1 << 16;
/// For a series of batches whose first has many rare labels: the least number of labels to expect.
pub const MIN_EXPECTED_LABELS: usize = 1 << 11;
const MIN_TABLE_ROWS: usize = 1 << 12;
/// An ungrouped dense table has at most this many slots, until the batches have this many rows.
const MAX_CACHED_SLOTS: usize = 1 << 16;
const MIN_ROWS_FOR_LARGE_TABLE: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// A counter for each (truth, prediction) cell.
    Dense,
    /// Three counters for each class: tp, fn and fp.
    ClassSums,
    /// A counter for each diagonal cell, and a list of the misclassified rows.
    DiagonalSparse,
    /// A list of all rows.
    Sparse,
}

impl Layout {
    /// Returns whether every row goes to a counter, and none to a list.
    #[inline(always)]
    pub fn has_only_counters(self) -> bool {
        matches!(self, Self::Dense | Self::ClassSums)
    }
}

impl From<Layout> for CodePath {
    #[inline(always)]
    fn from(layout: Layout) -> Self {
        match layout {
            Layout::Dense => Self::DenseLayout,
            Layout::ClassSums => Self::ClassSumsLayout,
            Layout::DiagonalSparse => Self::DiagonalSparseLayout,
            Layout::Sparse => Self::SparseLayout,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TablePlan {
    pub layout: Layout,
    /// The table rows of one group. Each has a slot for every class code.
    pub table_row_count: usize,
    /// The slots of all groups.
    pub slot_count: usize,
    /// Each slot has `1 << log2_replicas` counters, which consecutive rows use in turn.
    pub log2_replicas: u32,
}

#[inline(always)]
pub fn choose_table(stats: InputStats, environment: Environment) -> TablePlan {
    let layout = choose_layout(stats, environment);
    let table_row_count = match layout {
        Layout::Dense => stats.code_count,
        Layout::ClassSums | Layout::DiagonalSparse => get_class_sum_row_count(stats),
        Layout::Sparse => 0,
    };
    let slot_count = stats.group_count * table_row_count * stats.code_count;
    let log2_replicas = choose_log2_replicas(stats, slot_count, environment);
    TablePlan { layout, table_row_count, slot_count, log2_replicas }
}

/// Returns the row count for which to choose a table that has had `stats.row_count` rows in batches,
/// and is likely to get as many more.
#[inline(always)]
pub fn choose_table_row_count(stats: InputStats) -> usize {
    let row_count = stats.row_count.saturating_mul(2).max(MIN_TABLE_ROWS);
    // A larger dense table is slower to drain and to score than a list of the misclassified rows.
    match stats.is_grouped() || stats.row_count >= MIN_ROWS_FOR_LARGE_TABLE {
        true => row_count,
        false => row_count.min(MAX_CACHED_SLOTS / MAX_COUNTERS_PER_ROW),
    }
}

/// Returns the table rows of `Layout::ClassSums`. Multilabel input also counts skipped labels.
#[inline(always)]
fn get_class_sum_row_count(stats: InputStats) -> usize {
    3 + usize::from(stats.multilabel)
}

#[inline(always)]
fn get_counter_bytes(stats: InputStats) -> usize {
    if stats.weighted { 24 } else { 4 }
}

#[inline(always)]
fn choose_layout(stats: InputStats, environment: Environment) -> Layout {
    let InputStats { row_count, group_count, code_count, keeps_cells, multilabel, .. } = stats;
    let (class_count, grouped) = (stats.class_count(), stats.is_grouped());
    let dense_slots = (code_count * code_count).saturating_mul(group_count);
    let sum_slots = (get_class_sum_row_count(stats) * code_count).saturating_mul(group_count);

    let candidates = [
        (Layout::Dense, !multilabel && dense_slots < MAX_FORCED_SLOTS),
        (Layout::ClassSums, (multilabel || !keeps_cells) && sum_slots < MAX_FORCED_SLOTS),
        (Layout::DiagonalSparse, !multilabel && !grouped),
        (Layout::Sparse, true),
    ];
    for (layout, is_possible) in candidates {
        if is_possible && environment.should_use(layout.into(), false) {
            return layout;
        }
    }

    let entry_count = row_count.saturating_mul(if multilabel { stats.row_cost } else { 1 });
    let max_slots = (MAX_TABLE_BYTES / get_counter_bytes(stats))
        .min(entry_count.saturating_mul(MAX_COUNTERS_PER_ROW) + 256);
    if multilabel {
        return if grouped && sum_slots > max_slots { Layout::Sparse } else { Layout::ClassSums };
    } else if !keeps_cells && !grouped {
        let is_small = dense_slots <= MAX_L1_DENSE_SLOTS.min(row_count / MIN_ROWS_PER_DENSE_SLOT);
        let can_compare_sums = stats.has_only_code_pairs()
            && class_count > 3
            && 3 * class_count <= environment.vector_bytes.min(MAX_COMPARED_SLOTS);
        return if is_small && !can_compare_sums { Layout::Dense } else { Layout::ClassSums };
    }
    let sums_are_much_smaller = dense_slots > MAX_L1_DENSE_SLOTS.max(2 * sum_slots);
    if !keeps_cells && sums_are_much_smaller && sum_slots <= max_slots {
        Layout::ClassSums
    } else if dense_slots <= max_slots {
        Layout::Dense
    } else if grouped {
        Layout::Sparse
    } else {
        Layout::DiagonalSparse
    }
}

/// Replicas break the store-to-load dependency between consecutive rows in the same slot. They
/// are faster while they stay in cache and the input has several rows for each counter. Four or
/// more also let weights be added four at a time.
#[inline(always)]
fn choose_log2_replicas(stats: InputStats, slot_count: usize, environment: Environment) -> u32 {
    let table_bytes = slot_count * get_counter_bytes(stats);
    let max_contended_bytes = match stats.repeat_fraction {
        ..0.04 => 4 << 10,
        ..0.2 => 80 << 10,
        _ => MAX_REPLICATED_BYTES,
    };
    let is_contended = table_bytes <= max_contended_bytes;
    let is_small = table_bytes <= if stats.weighted { 160 << 10 } else { 512 };
    let is_amortized = |replica_count: usize| {
        stats.row_count >= MAX_COUNTERS_PER_ROW * replica_count * slot_count + 2048
    };
    if !environment.should_use(CodePath::Replicas, (is_contended || is_small) && is_amortized(4)) {
        0
    } else if is_contended
        && is_small
        && table_bytes <= MAX_HIGHLY_REPLICATED_BYTES
        && is_amortized(16)
    {
        4
    } else if table_bytes <= MAX_REPLICATED_BYTES {
        2
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::super::overrides::Overrides;
    use super::*;

    fn make_stats(class_count: usize, group_count: usize, keeps_cells: bool) -> InputStats {
        let (row_count, code_count) = (1 << 20, class_count + 1);
        InputStats { row_count, code_count, group_count, keeps_cells, ..InputStats::default() }
    }

    #[test]
    fn choose_table_follows_class_and_group_counts() {
        for (stats, expected) in [
            (make_stats(2, 1, false), Layout::Dense),
            (make_stats(1000, 1, false), Layout::ClassSums),
            (make_stats(1000, 1, true), Layout::Dense),
            (make_stats(100_000, 1, true), Layout::DiagonalSparse),
            (make_stats(1000, 1000, true), Layout::Sparse),
        ] {
            let plan = choose_table(stats, Environment::AVX2);
            assert_eq!(plan.layout, expected, "{stats:?}");
            assert!((4 * plan.slot_count) << plan.log2_replicas <= MAX_TABLE_BYTES);
        }
    }

    #[test]
    fn choose_table_ignores_an_impossible_override() {
        let overrides = Overrides::from_paths([CodePath::ClassSumsLayout]);
        let environment = Environment { overrides, ..Environment::AVX2 };
        assert_eq!(choose_table(make_stats(2, 1, false), environment).layout, Layout::ClassSums);
        assert_eq!(choose_table(make_stats(2, 1, true), environment).layout, Layout::Dense);
    }
}
