//! The typical weight of the rows in each class's tp, fn and fp.
//!
//! A typical weight is `Σ w² / Σ w`, the mean weight of a row that is sampled in proportion to its
//! weight. It is estimated from the sums of the cells, in O(cells + classes).
//!
//! Rows may be sampled by truth or by prediction, so an outcome has the larger typical weight of
//! its true and its predicted class, unless the sample shows that the truth sets the weights.

use super::bootstrap_sample::Grouping;
use crate::count::{Cell, Counts, SENTINEL_CODE};
use crate::error::Result;
use crate::memory;
use crate::source::SourceKind;

/// Weights whose relative variance is below this differ only by rounding.
const MAX_ROUNDING_VARIANCE: f64 = 1e-9;

/// The typical weights of the rows for one class.
#[derive(Clone, Copy, Default)]
pub struct RowWeights {
    pub true_positive: f64,
    pub false_negative: f64,
    pub false_positive: f64,
}

impl RowWeights {
    /// Returns the weight of a row that is counted in `slot` of a `UnitContribution`.
    pub fn get_slot_weight(self, slot: u32) -> f64 {
        [self.true_positive, self.false_negative, self.false_positive][slot as usize % 3]
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            true_positive: self.true_positive.max(other.true_positive),
            false_negative: self.false_negative.max(other.false_negative),
            false_positive: self.false_positive.max(other.false_positive),
        }
    }
}

/// The column whose classes divide the rows into strata.
#[derive(Clone, Copy, PartialEq)]
enum Stratification {
    Truth,
    Prediction,
}

impl Stratification {
    /// Returns the weights for a class whose stratum has the weight `inside`, if the other rows
    /// have the weight `outside`.
    fn assign_weights(self, inside: f64, outside: f64) -> RowWeights {
        let (false_negative, false_positive) =
            if self == Self::Truth { (inside, outside) } else { (outside, inside) };
        RowWeights { true_positive: inside, false_negative, false_positive }
    }
}

/// The sums of the powers 0, 1 and 2 of some rows' weights.
#[derive(Clone, Copy, Default)]
struct Moments {
    row_count: f64,
    sum: f64,
    square_sum: f64,
}

impl Moments {
    /// Returns `None` if the rows have no weight.
    fn compute_typical_weight(self) -> Option<f64> {
        (self.row_count > 0.0 && self.sum > 0.0)
            .then(|| (self.square_sum / self.sum).max(self.sum / self.row_count))
    }

    /// Returns whether the cells of these rows differ in their mean weight.
    fn has_unequal_weights(&self) -> bool {
        self.square_sum * self.row_count > self.sum * self.sum * (1.0 + MAX_ROUNDING_VARIANCE)
    }

    fn subtract(self, other: Self) -> Self {
        Self {
            row_count: self.row_count - other.row_count,
            sum: self.sum - other.sum,
            square_sum: self.square_sum - other.square_sum,
        }
    }
}

/// Returns the weights, multiplied by `scale`, for each of `class_count` scored classes.
/// `scored_indices` has the index among those of each label of `counts`.
pub fn estimate_row_weights(
    counts: &Counts,
    grouping: Grouping,
    scale: f64,
    scored_indices: &[Option<usize>],
    class_count: usize,
) -> Result<Vec<RowWeights>> {
    if !counts.is_weighted() {
        return repeat_weight(1.0, class_count);
    }
    let estimate_weights = |stratification| -> Result<_> {
        let moments = compute_moments(counts, stratification, grouping, scale)?;
        let weights = compute_class_weights(
            counts.kind,
            stratification,
            &moments,
            scored_indices,
            class_count,
        )?;
        Ok((weights, moments[1..].iter().any(Moments::has_unequal_weights)))
    };
    let (by_truth, varies_in_true_class) = estimate_weights(Stratification::Truth)?;
    let (by_prediction, varies_in_predicted_class) = estimate_weights(Stratification::Prediction)?;
    if varies_in_predicted_class && !varies_in_true_class {
        return Ok(by_truth);
    }
    memory::collect(by_truth.into_iter().zip(by_prediction).map(|(left, right)| left.max(right)))
}

fn repeat_weight(weight: f64, class_count: usize) -> Result<Vec<RowWeights>> {
    memory::collect((0..class_count).map(|_| Stratification::Truth.assign_weights(weight, weight)))
}

/// Same as `estimate_row_weights`, from the `moments` of one `stratification`.
fn compute_class_weights(
    kind: SourceKind,
    stratification: Stratification,
    moments: &[Moments],
    scored_indices: &[Option<usize>],
    class_count: usize,
) -> Result<Vec<RowWeights>> {
    let (all_rows, class_rows) = (moments[0], &moments[1..]);
    let overall_weight = all_rows.compute_typical_weight().unwrap_or(1.0);
    let class_weights = class_rows.iter().filter_map(|rows| rows.compute_typical_weight());
    let [largest, second_largest] = class_weights.fold([0f64; 2], |[first, second], weight| {
        [first.max(weight), second.max(first.min(weight))]
    });
    // A class without a row may be as heavy as any other.
    let mut weights = repeat_weight(overall_weight.max(largest), class_count)?;
    for (rows, scored_index) in class_rows.iter().zip(scored_indices) {
        let (Some(inside), &Some(index)) = (rows.compute_typical_weight(), scored_index) else {
            continue;
        };
        let outside = match kind {
            SourceKind::Labels => Some(if inside == largest { second_largest } else { largest }),
            _ => all_rows.subtract(*rows).compute_typical_weight(),
        };
        let outside = outside.filter(|&weight| weight > 0.0).unwrap_or(overall_weight);
        weights[index] = stratification.assign_weights(inside, outside);
    }
    Ok(weights)
}

/// Returns the moments of all rows, followed by those of the stratum of each label. Samplewise
/// counts have only the first, since their labels are not classes.
fn compute_moments(
    counts: &Counts,
    stratification: Stratification,
    grouping: Grouping,
    scale: f64,
) -> Result<Vec<Moments>> {
    let label_count = if counts.kind == SourceKind::Samplewise { 0 } else { counts.labels.len() };
    let mut moments = memory::collect((0..label_count + 1).map(|_| Moments::default()))?;
    let list_indices = |Cell { truth, pred, .. }| {
        let class = if stratification == Stratification::Truth { truth } else { pred };
        let is_row_total = match counts.kind.is_multilabel() {
            true => (truth, pred) == (0, SENTINEL_CODE),
            false => truth != 0 && pred != SENTINEL_CODE,
        };
        let has_class = class != 0 && pred != SENTINEL_CODE;
        let class_index = (has_class && label_count > 0).then_some(class as usize);
        is_row_total.then_some(0).into_iter().chain(class_index)
    };
    let list_cell_sums = || {
        counts.entries().filter(|(_, count)| count.value() != 0.0).flat_map(|(cell, count)| {
            let (row_count, sum) = (count.row_count.max(1) as f64, count.value().abs() * scale);
            list_indices(cell).map(move |index| (index, row_count, sum))
        })
    };
    for (index, row_count, sum) in list_cell_sums() {
        moments[index].row_count += row_count;
        moments[index].sum += sum;
    }
    for (index, row_count, sum) in list_cell_sums() {
        let mean = moments[index].sum / moments[index].row_count;
        // The variances of independent rows add up, whereas a cluster's rows may share a weight.
        let divisor = if grouping == Grouping::Clusters { row_count } else { 1.0 };
        moments[index].square_sum +=
            (sum - row_count * mean).powi(2) / divisor + row_count * mean * mean;
    }
    Ok(moments)
}
