//! Choosing how scores are ordered.

use super::overrides::{CodePath, Environment};
use super::stats::InputStats;

/// Below this many rows, sorting them all is fastest.
const MIN_UNSORTED_ROWS: usize = 512;
/// Above this fraction of tied scores, few distinct scores remain to be sorted.
const MIN_TIED_FRACTION: f32 = 0.8;
const MIN_ROWS_PER_BUCKET: usize = 32;
const MIN_PARTITIONED_ROWS: usize = 4096;
/// A partition of this size is sorted within the L2 cache.
const ROWS_PER_PARTITION: usize = 1 << 14;
/// More partitions would spread the writes over too many pages.
const MAX_PARTITION_COUNT: usize = 512;
/// Above this fraction of positive rows, unweighted and weighted, sorting all rows is as fast.
const MAX_PIVOT_FRACTION: [f32; 2] = [0.25, 0.6];
/// Twice the entries of bounded counts: enough to find the final quantizer to within about a bit.
const BUFFERED_ROWS_BEFORE_BINS: usize = 1 << 19;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreMethod {
    /// All rows are sorted.
    Sort,
    /// Rows are counted in buckets, and only the buckets that could have the optimum are sorted.
    Buckets { bucket_count: usize },
    /// Rows are counted by score in a hash table, and its entries are sorted.
    HashTies,
}

pub fn choose_score_method(stats: InputStats, environment: Environment) -> ScoreMethod {
    let is_long = stats.row_count >= MIN_UNSORTED_ROWS;
    let is_tied = stats.tied_fraction > MIN_TIED_FRACTION;
    if environment.should_use(CodePath::ScoreBuckets, is_long && !is_tied) {
        // More buckets leave fewer rows to sort, but move the table out of the cache.
        let bucket_count = (stats.row_count / MIN_ROWS_PER_BUCKET)
            .clamp(8, 4096)
            .max((stats.row_count / 256).min(1 << 14));
        ScoreMethod::Buckets { bucket_count }
    } else if environment.should_use(CodePath::HashTies, is_long && is_tied) {
        ScoreMethod::HashTies
    } else {
        ScoreMethod::Sort
    }
}

/// Returns into how many score ranges to partition the rows before sorting them, or `None` to sort
/// them by comparison.
pub fn choose_partition_count(
    stats: InputStats,
    method: ScoreMethod,
    environment: Environment,
) -> Option<usize> {
    let is_faster = stats.row_count >= MIN_PARTITIONED_ROWS && method != ScoreMethod::HashTies;
    let should_partition =
        !stats.weighted && environment.should_use(CodePath::ScorePartitions, is_faster);
    should_partition.then(|| (stats.row_count / ROWS_PER_PARTITION).clamp(6, MAX_PARTITION_COUNT))
}

/// Returns how many rows each thread sorts before it counts bounded scores in a table of bins, or
/// `None` to sort all rows.
pub fn choose_buffered_row_count(
    stats: InputStats,
    method: ScoreMethod,
    environment: Environment,
) -> Option<usize> {
    let is_faster = method != ScoreMethod::HashTies;
    let is_forced = environment.should_use(CodePath::ScoreBins, false);
    (!stats.weighted && environment.should_use(CodePath::ScoreBins, is_faster))
        .then_some(if is_forced { 1 } else { BUFFERED_ROWS_BEFORE_BINS })
}

/// Returns whether to compute areas by sorting only the positive rows.
pub fn should_count_by_pivots(
    stats: InputStats,
    method: ScoreMethod,
    estimate_positive_fraction: impl FnOnce() -> f32,
    environment: Environment,
) -> bool {
    let is_faster = matches!(method, ScoreMethod::Buckets { .. })
        && estimate_positive_fraction() <= MAX_PIVOT_FRACTION[usize::from(stats.weighted)];
    environment.should_use(CodePath::ScorePivots, is_faster)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choose_score_method_follows_length_and_ties() {
        let choose = |row_count, tied_fraction| {
            let stats = InputStats { row_count, tied_fraction, ..InputStats::default() };
            choose_score_method(stats, Environment::AVX2)
        };
        assert_eq!(choose(100, 0.0), ScoreMethod::Sort);
        assert_eq!(choose(3200, 0.0), ScoreMethod::Buckets { bucket_count: 100 });
        assert_eq!(choose(3200, 0.9), ScoreMethod::HashTies);
    }
}
