//! Selects the dense range: the integers whose codes are computed by subtraction
//! (frame-of-reference encoding) and not by hashing.
//!
//! ```text
//! labels = sorted distinct values of a sample
//! label_count = labels.len() + Chao1 estimate of the unseen labels
//! run = most labels within the maximum length for label_count (two-pointer scan)
//! drop an outlier at either end of run, and add a margin for unseen labels
//! ```
//!
//! Cost: O(s log s) for a sample of s values, where at most 4096 are sorted.
//!
//! The range is selected once, so threads share it and can add their tables without comparing
//! labels. Labels that the sample misses are rare, so hashing them is cheap.

use crate::column::{Column, Numbers, Slice, with_slice};
use crate::error::Result;
use crate::kernel::number::{DenseRange, Number};
use crate::kernel::{convert, get_level};
use crate::memory::{self, Scratch};
use crate::strategy::{CodePath, Environment, InputStats, Trace, choose_encoding};

/// If the sample's maximum and minimum differ by less than this, the range covers all of it.
const NARROW_SPAN: u64 = 24;
/// Consecutive values read at each sample position. They share one main-memory access.
const SAMPLE_RUN_LEN: usize = 32;

/// Returns the dense range for `columns`, from evenly spaced samples. The range is empty if the
/// columns have no stored numbers.
pub fn sample_range(columns: &[&Column], stats: InputStats) -> Result<DenseRange> {
    let (mut sample, mut scratch) = (Vec::new(), Scratch::default());
    for (column_index, column) in
        columns.iter().filter(|column| column.number_type().is_some()).enumerate()
    {
        let run_count =
            if column.len <= 4 * SAMPLE_RUN_LEN { 1 } else { (column.len / 2048).clamp(2, 64) };
        let run_len = if run_count == 1 { column.len } else { SAMPLE_RUN_LEN };
        sample.try_reserve(run_count * run_len)?;
        for run_index in 0..run_count {
            // One run is at the end of the column, where sorted labels have an extreme value.
            let start = (column.len - run_len)
                - (column.len - run_len) / (run_count - 1).max(1) * run_index;
            // Sample different rows in each column: correct predictions in the same rows would make
            // every label appear to be repeated.
            let offset = column_index * run_len;
            let start = start.checked_sub(offset).unwrap_or(offset.min(column.len - run_len));
            match column.find_stored_numbers(start..start + run_len) {
                Some((numbers, _)) if numbers.number_type().is_bool() => {
                    sample.extend([0, 1]);
                    break;
                }
                Some((Numbers::Stored(stored), chunk_rows)) => {
                    append_integers(stored.read(chunk_rows, &mut scratch)?, &mut sample)
                }
                _ => {}
            }
        }
    }
    choose_range(&sample, stats)
}

fn append_integers(values: Slice, sample: &mut Vec<i64>) {
    match values {
        Slice::I64(values) => sample.extend(values),
        _ => {
            with_slice!(values, values => {
                sample.extend(values.iter().filter_map(|value| value.to_integer()))
            })
        }
    }
}

/// Returns the dense range for an input with the distribution of `sample`. It may be empty.
pub(super) fn choose_range<T: Number>(sample: &[T], stats: InputStats) -> Result<DenseRange> {
    let get_max_len = |label_count| {
        choose_encoding(InputStats { label_count, ..stats }, Environment::current()).max_range_len
            as u64
    };
    let (low, high) = convert::find_bounds(get_level(), sample);
    if low > high || get_max_len(0) == 0 {
        return Ok(DenseRange::default());
    } else if high.abs_diff(low) < NARROW_SPAN {
        return Ok(make_padded_range(low, high, 0));
    }
    let mut labels = memory::allocate_with_capacity(sample.len())?;
    labels.extend(
        sample.iter().step_by(sample.len().div_ceil(4096)).filter_map(|value| value.to_integer()),
    );
    labels.sort_unstable();
    // Chao1 estimator: about `f1² / (2 * f2)` labels are unseen, where `f1` labels occur once in
    // the sample and `f2` occur twice.
    let mut frequency_counts = [0; 3];
    labels
        .chunk_by(i64::eq)
        .for_each(|equal_labels| frequency_counts[equal_labels.len().min(3) - 1] += 1);
    let unseen_count = frequency_counts[0] * frequency_counts[0] / (2 * frequency_counts[1] + 2);
    labels.dedup();
    // If nearly all labels occur only once, the estimate is only a lower bound.
    let label_count = if frequency_counts[0] > labels.len() * 9 / 10 {
        stats.row_count
    } else if frequency_counts[0] > labels.len() / 2 {
        // The sample is too small for a long tail of labels, which the caller may expect.
        (labels.len() + unseen_count).max(stats.label_count)
    } else {
        labels.len() + unseen_count
    };
    let Some(run) = find_densest_run(&labels, get_max_len(label_count)) else {
        return Ok(DenseRange::default());
    };
    // A sample underestimates the range at both ends, more so the more labels are unseen.
    let (low, high) = (run[0], run[run.len() - 1]);
    let margin =
        if unseen_count == 0 { 0 } else { 8 * high.abs_diff(low) / run.len().max(32) as u64 };
    let tail_margin =
        run.iter().rev().nth(4).map_or(0, |&fifth| high.abs_diff(fifth)).min(8 * margin);
    Ok(make_padded_range(low, high.saturating_add(tail_margin as i64), margin as i64))
}

/// Returns the longest subslice of the sorted `labels` that fits in a range of `max_len`, or `None`
/// if that excludes too many labels.
fn find_densest_run(labels: &[i64], max_len: u64) -> Option<&[i64]> {
    let (mut best_run, mut first) = (&labels[..0], 0);
    for (last, &high) in labels.iter().enumerate() {
        while high.abs_diff(labels[first]) >= max_len {
            first += 1;
        }
        if last - first >= best_run.len() {
            best_run = &labels[first..=last];
        }
    }
    // A random mix of rows inside and outside the range is slower than hashing every row.
    if best_run.is_empty()
        || labels.len() - best_run.len() > (2 + labels.len() / 4).min(best_run.len() - 1)
    {
        return None;
    }
    // A label far from the rest, such as 255 or -100, is faster as `DenseRange::outlier`.
    let compute_span = |run: &[i64]| run[run.len() - 1].abs_diff(run[0]) + 1;
    let trimmed =
        [&best_run[..best_run.len() - 1], &best_run[1..]].into_iter().filter(|run| !run.is_empty());
    Some(
        trimmed
            .min_by_key(|run| compute_span(run))
            .filter(|run| compute_span(best_run) > 2 * compute_span(run) + 8)
            .unwrap_or(best_run),
    )
}

/// Returns `range` extended upwards to cover `values`, if the new length is at most `max_len` and
/// at most about twice the current length.
pub(super) fn extend_range<T: Number>(
    range: &DenseRange,
    values: &[T],
    max_len: usize,
) -> Option<DenseRange> {
    let (len, (_, high)) = (range.len as usize, convert::find_bounds(get_level(), values));
    let required_len = usize::try_from(i128::from(high) - i128::from(range.low) + 1).ok()?;
    (len < required_len && required_len <= max_len.min(2 * len + 8))
        .then(|| DenseRange::new(range.low, required_len as u32))
}

/// Returns the range `low..=high`, extended by `margin` at both ends.
fn make_padded_range(low: i64, high: i64, margin: i64) -> DenseRange {
    Trace::record_path(CodePath::DenseRange);
    let start = low.saturating_sub(margin).max(if low >= 0 { 0 } else { i64::MIN });
    // Inputs often have a rare class 0, so include it if that adds few codes.
    let start = if (0..=(high / 4)).contains(&start) { 0 } else { start };
    DenseRange::new(start, high.saturating_add(margin).abs_diff(start) as u32 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose_test_range(labels: &[i64]) -> DenseRange {
        choose_range(&labels.repeat(3), InputStats { row_count: 1 << 20, ..InputStats::default() })
            .unwrap()
    }

    #[test]
    fn choose_range_excludes_outliers() {
        assert_eq!(choose_test_range(&[0, 1, 2, 255]), DenseRange::new(0, 3));
        assert_eq!(choose_test_range(&[-100, 0, 1, 2]), DenseRange::new(0, 3));
        assert_eq!(choose_test_range(&[i64::MIN, 7, 8, 9, i64::MAX]), DenseRange::new(7, 3));
        assert_eq!(choose_test_range(&[-1, 1]), DenseRange::new(-1, 3));
        assert_eq!(choose_test_range(&[0, 1 << 20, 1 << 40]), DenseRange::default());
    }

    #[test]
    fn choose_range_clamps_margin_at_i64_max() {
        let labels: Vec<_> = (i64::MAX - 99..=i64::MAX).collect();
        let range =
            choose_range(&labels, InputStats { row_count: 1 << 20, ..InputStats::default() })
                .unwrap();
        assert_eq!(range.find_code(i64::MAX), Some(range.len));
    }
}
