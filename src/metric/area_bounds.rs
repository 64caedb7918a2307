//! Bounds on the ROC AUC and the average precision of the rows behind quantized `ScoreCounts`.
//!
//! Only the order of the rows within a mixed bin is unknown.
//!
//! ```text
//! for each mixed bin:
//!     best order:  its positives are tied, above its negatives
//!     worst order: its positives have distinct scores, below its negatives
//!     add each order's difference from the order in which all of its rows are tied
//! ```
//!
//! Cost: O(bins).

use super::auc;
use crate::count::scores::ScoreCounts;

/// Returns `[estimate, low, high]` for the ROC AUC and for the average precision. The estimate
/// counts the rows of each bin as tied.
pub fn compute_area_bounds(counts: &ScoreCounts) -> [[f64; 3]; 2] {
    let [roc, precision, total_negatives, total_positives] = auc::compute_areas(counts);
    let (mut roc_margin, mut precision_loss, mut precision_gain) = (0.0, 0.0, 0.0);
    let mut previous = [0.0; 2];
    counts.accumulate(|index, cumulative| {
        let [fp, tp] = cumulative.map(|count| count.value());
        let [previous_fp, previous_tp] = std::mem::replace(&mut previous, [fp, tp]);
        let [negatives, positives] = counts.get_counts(index);
        if !counts.is_mixed_bin(index) || positives.value() == 0.0 {
            return;
        }
        let (recall_step, tied_precision) = (positives.value() / total_positives, tp / (tp + fp));
        // The least weight that the first positive row of the bin can have.
        let min_row_weight = match positives.weight {
            _ if positives.row_count == 1 => positives.value(),
            None => 1.0,
            Some(_) => 0.0,
        };
        let worst_precision =
            compute_worst_precision(previous_tp, fp, positives.value(), min_row_weight);
        roc_margin += recall_step * (negatives.value() / total_negatives) / 2.0;
        precision_loss += recall_step * (tied_precision - worst_precision).max(0.0);
        precision_gain += recall_step * (tp / (tp + previous_fp) - tied_precision);
    });
    [
        [roc, roc - roc_margin, roc + roc_margin],
        [precision, precision - precision_loss, precision + precision_gain],
    ]
}

/// Returns a lower bound on the mean precision at consecutive positive rows, which have the total
/// weight `positives`, weigh at least `min_row_weight` each, and follow `tp` and `fp`.
fn compute_worst_precision(tp: f64, fp: f64, positives: f64, min_row_weight: f64) -> f64 {
    if fp == 0.0 {
        return 1.0;
    } else if positives == min_row_weight {
        return (tp + positives) / (tp + positives + fp);
    }
    // `fp / (tp + fp + x)` is convex in `x`, so its integral bounds its sum by the midpoint rule.
    let start = tp + fp + min_row_weight / 2.0;
    (1.0 - fp * ((positives / start).ln_1p() / positives)).max(0.0)
}
