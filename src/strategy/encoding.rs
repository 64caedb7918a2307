//! Choosing how integer labels get their codes: by subtraction, by linear search, or by hashing.

use super::overrides::{CodePath, Environment};
use super::stats::InputStats;
use crate::kernel::linear_search;

/// A dense range may always be this long, and never longer than `MAX_RANGE_LEN`.
const MIN_RANGE_LEN: usize = 4096;
const MAX_RANGE_LEN: usize = 1 << 24;
/// Unused codes cost memory and a scan, so a range may have only this many codes for each label.
/// Class sums grow linearly with the range and not quadratically, and so allow more.
const CODES_PER_LABEL_FOR_CELLS: usize = 32;
const CODES_PER_LABEL_FOR_SUMS: usize = 128;
const MAX_CODES_PER_ROW: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EncodingPlan {
    /// The longest range of integers whose codes are computed by subtraction.
    pub max_range_len: usize,
    /// Whether the other integers are compared with every known label, and not hashed.
    pub use_linear_search: bool,
}

#[inline(always)]
pub fn choose_encoding(stats: InputStats, environment: Environment) -> EncodingPlan {
    let codes_per_label = match stats.keeps_cells || stats.is_grouped() {
        true => CODES_PER_LABEL_FOR_CELLS,
        false => CODES_PER_LABEL_FOR_SUMS,
    };
    let max_range_len = (stats.label_count.saturating_mul(codes_per_label))
        .clamp(MIN_RANGE_LEN, MAX_RANGE_LEN)
        .min(stats.row_count.saturating_mul(MAX_CODES_PER_ROW).max(64));
    // Each label takes one comparison, and a hash costs about one for every two vector bytes.
    let max_searched_labels =
        (environment.vector_bytes / 2).clamp(4, linear_search::MAX_SEARCHED_LABELS);
    let is_search_faster = stats.class_count() <= max_searched_labels;
    EncodingPlan {
        max_range_len: if environment.should_use(CodePath::DenseRange, true) {
            max_range_len
        } else {
            0
        },
        use_linear_search: stats.class_count() <= linear_search::MAX_SEARCHED_LABELS
            && environment.should_use(CodePath::LinearSearch, is_search_faster),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choose_encoding_limits_the_range_by_labels_and_rows() {
        let get_range_len = |row_count, label_count| {
            let stats = InputStats { row_count, label_count, ..InputStats::default() };
            choose_encoding(stats, Environment::AVX2).max_range_len
        };
        assert_eq!(get_range_len(2, 2), 64);
        assert_eq!(get_range_len(1 << 20, 2), MIN_RANGE_LEN);
        assert_eq!(get_range_len(usize::MAX, usize::MAX), MAX_RANGE_LEN);
    }
}
