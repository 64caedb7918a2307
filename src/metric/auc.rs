//! ROC AUC (trapezoidal rule) and average precision from `ScoreCounts`, as in scikit-learn.
//!
//! ```text
//! for each distinct score, descending, with cumulative fp and tp:
//!     roc_area += (fp - previous_fp) * (tp + previous_tp) / 2
//!     precision_area += (tp - previous_tp) * tp / (tp + fp)
//! ```
//!
//! Cost: O(distinct scores).

use crate::count::scores::{PartitionedRows, ScoreCounts};
use crate::error::Result;
use crate::kernel::scores;
use crate::memory;
use crate::sum::CompensatedSum;
use crate::threads::Threads;

/// Returns the scores in descending order, and the negative and positive counts at or above each.
pub fn compute_cumulative_counts(counts: &ScoreCounts) -> Result<[Vec<f64>; 3]> {
    let mut negatives = memory::allocate_with_capacity(counts.keys.len())?;
    let mut positives = memory::allocate_with_capacity(counts.keys.len())?;
    counts.accumulate(
        #[inline(always)]
        |_, cumulative| {
            negatives.push(cumulative[0].value());
            positives.push(cumulative[1].value());
        },
    );
    Ok([memory::collect(counts.scores().rev())?, negatives, positives])
}

/// Returns `[roc_auc, average_precision, total_negatives, total_positives]`.
pub fn compute_areas(counts: &ScoreCounts) -> [f64; 4] {
    let [negatives, positives] = counts.accumulate(|_, _| ()).map(|count| count.value());
    // Scaling by a power of two prevents overflow in the products and adds no rounding error.
    let scale = 2f64.powi(-(positives.abs().log2().clamp(-1000.0, 1000.0) as i32));
    let (mut areas, mut partial_sums, mut previous) =
        ([CompensatedSum::default(); 2], [0.0; 2], [0.0; 2]);
    counts.accumulate(
        #[inline(always)]
        |index, cumulative| {
            let [fp, tp] = cumulative.map(|count| count.value());
            partial_sums[0] += (fp - previous[0]) * (tp * scale + previous[1] * scale);
            partial_sums[1] +=
                (tp - previous[1]) * if tp + fp == 0.0 { 0.0 } else { tp / (tp + fp) };
            previous = [fp, tp];
            // Sum 32 terms without compensation: that is much faster and loses little precision.
            if index % 32 == 0 {
                (0..2).for_each(|area| areas[area] += std::mem::take(&mut partial_sums[area]));
            }
        },
    );
    let [roc, precision] = areas.map(|area| area.value());
    [roc / (positives * scale) / negatives / 2.0, precision / positives, negatives, positives]
}

/// Same as `compute_areas`, in parallel and without storing the counts. The second result is
/// whether every score is finite.
pub fn compute_partitioned_areas(
    rows: &PartitionedRows,
    threads: Threads,
) -> Result<([f64; 4], bool)> {
    let mut counts_from = rows.count_rows_by_class();
    let [negatives, positives] = counts_from.iter_mut().rfold([0; 2], |above, counts| {
        *counts = [above[0] + counts[0], above[1] + counts[1]];
        *counts
    });
    let finite_keys = scores::score_to_key(f64::MIN)..=scores::score_to_key(f64::MAX);
    // Twice the ROC area is an integer, so it is exact.
    let (roc, precision, is_finite) = rows.fold_sorted(
        threads,
        0,
        || Ok((0u128, CompensatedSum::default(), true)),
        |state, partition| {
            let ([mut fp, mut tp], (mut roc, mut precision, mut is_finite)) =
                (counts_from[partition.index], *state);
            partition.for_each_score(
                #[inline(always)]
                |key, [negatives, positives]| {
                    roc += u128::from(negatives) * u128::from(2 * tp - positives);
                    precision +=
                        positives as i64 as f64 * (tp as i64 as f64 / (tp + fp) as i64 as f64);
                    is_finite &= finite_keys.contains(&key);
                    (fp, tp) = (fp - negatives, tp - positives);
                },
            );
            *state = (roc, precision, is_finite);
            Ok(())
        },
        |left, right| Ok((left.0 + right.0, left.1 + right.1, left.2 && right.2)),
    )?;
    let pair_count = 2 * u128::from(negatives) * u128::from(positives);
    let areas = [
        roc as f64 / pair_count as f64,
        precision.value() / positives as f64,
        negatives as f64,
        positives as f64,
    ];
    Ok((areas, is_finite))
}
