//! Choosing the specialized kernels to try before the general counting loop.

use super::layout::{Layout, MAX_COMPARED_SLOTS};
use super::overrides::{CodePath, Environment};
use super::stats::InputStats;

/// Below this many rows, setting up a byte kernel takes longer than it saves.
const MIN_BYTE_KERNEL_ROWS: usize = 512;
/// The most slots that the `CompareCells` kernel supports.
const MAX_COMPARE_KERNEL_SLOTS: usize = 64;
/// From this many rows, 64-bit labels come from main memory, so one fused pass is fastest.
const MIN_STREAMED_ROWS: usize = 1 << 21;
/// Making a view of one label's column costs about as much as gathering this many values.
const MIN_ROWS_PER_COLUMN_VIEW: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FastPath {
    /// int32 and int64 labels are encoded and counted in one loop.
    FusedEncode,
    /// Bytes of 0 and 1 are counted as they are stored.
    BinaryBytes,
    /// Byte codes are counted one run of equal rows at a time.
    RunLength,
    /// Byte codes are counted by comparing vectors with every slot.
    CompareCells,
    /// Diagonal cells are counted by comparing vectors, and the other rows one at a time.
    CompareDiagonal,
    /// Dense indicator matrices are added as bytes, row by row.
    IndicatorRows,
    /// Column-major indicator matrices are added one label at a time.
    IndicatorColumns,
}

impl From<FastPath> for CodePath {
    #[inline(always)]
    fn from(path: FastPath) -> Self {
        match path {
            FastPath::FusedEncode => Self::FusedEncode,
            FastPath::BinaryBytes => Self::BinaryBytes,
            FastPath::RunLength => Self::RunLength,
            FastPath::CompareCells => Self::CompareCells,
            FastPath::CompareDiagonal => Self::CompareDiagonal,
            FastPath::IndicatorRows => Self::IndicatorRows,
            FastPath::IndicatorColumns => Self::IndicatorColumns,
        }
    }
}

/// A set of `FastPath` values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FastPaths(u8);

impl FastPaths {
    #[inline(always)]
    pub fn contains(self, path: FastPath) -> bool {
        self.0 >> path as u8 & 1 == 1
    }
}

#[inline(always)]
pub fn choose_fast_paths(stats: InputStats, layout: Layout, environment: Environment) -> FastPaths {
    use FastPath::*;
    let should_use = |path: FastPath, is_faster| environment.should_use(path.into(), is_faster);
    let (class_count, vector_bytes) = (stats.class_count(), environment.vector_bytes);
    let is_long = stats.row_count >= MIN_BYTE_KERNEL_ROWS;
    let has_byte_kernels = layout.has_only_counters() && stats.has_only_code_pairs();

    // One comparison handles a vector of rows, so for a few dozen slots it is faster than one
    // addition a row. Listing the off-diagonal rows is fast only with wide vectors.
    let slot_count = class_count * if layout == Layout::Dense { class_count } else { 3 };
    let add_cells_by_comparison = has_byte_kernels
        && slot_count <= MAX_COMPARE_KERNEL_SLOTS
        && should_use(CompareCells, is_long && slot_count <= vector_bytes.min(MAX_COMPARED_SLOTS));
    let add_diagonal_by_comparison = has_byte_kernels
        && class_count < 255
        && should_use(
            CompareDiagonal,
            is_long && vector_bytes >= 32 && class_count <= vector_bytes / 2,
        );
    let run_length = has_byte_kernels && should_use(RunLength, is_long && class_count > 2);
    let has_long_runs = run_length && class_count < 254 && stats.repeat_fraction > 0.9;
    let prefers_bytes = add_cells_by_comparison || add_diagonal_by_comparison || has_long_runs;
    let is_streamed = stats.has_wide_labels && stats.row_count >= MIN_STREAMED_ROWS;
    let can_fuse = layout.has_only_counters() && !stats.multilabel;
    let can_sum_indicators =
        stats.multilabel && layout == Layout::ClassSums && !stats.weighted && !stats.is_grouped();
    let has_long_columns = stats.row_count > MIN_ROWS_PER_COLUMN_VIEW;

    let choices = [
        (FusedEncode, can_fuse && should_use(FusedEncode, is_streamed || !prefers_bytes)),
        (BinaryBytes, has_byte_kernels && class_count == 2 && should_use(BinaryBytes, true)),
        (RunLength, run_length),
        (CompareCells, add_cells_by_comparison),
        (CompareDiagonal, add_diagonal_by_comparison),
        (IndicatorRows, can_sum_indicators && should_use(IndicatorRows, true)),
        (IndicatorColumns, stats.multilabel && should_use(IndicatorColumns, has_long_columns)),
    ];
    FastPaths(
        choices.into_iter().fold(0, |bits, (path, is_used)| bits | u8::from(is_used) << path as u8),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choose_fast_paths_fuses_only_where_byte_kernels_are_slower() {
        let binary =
            InputStats { row_count: 10_000, code_count: 3, group_count: 1, ..Default::default() };
        let streamed = InputStats { row_count: MIN_STREAMED_ROWS, has_wide_labels: true, ..binary };
        let weighted = InputStats { weighted: true, ..binary };
        for (stats, compares, fuses) in
            [(binary, true, false), (streamed, true, true), (weighted, false, true)]
        {
            let paths = choose_fast_paths(stats, Layout::Dense, Environment::AVX2);
            assert_eq!(paths.contains(FastPath::CompareCells), compares, "{stats:?}");
            assert_eq!(paths.contains(FastPath::FusedEncode), fuses, "{stats:?}");
        }
        assert_eq!(
            choose_fast_paths(binary, Layout::Sparse, Environment::AVX2),
            FastPaths::default()
        );
    }
}
