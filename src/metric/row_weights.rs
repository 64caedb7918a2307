//! The typical weight of the rows in each class's tp, fn and fp.
//!
//! A typical weight is `Σ w² / Σ w`, the mean weight of a row that is sampled in proportion to its
//! weight. It is estimated from the sums of the cells, in O(cells + classes).

use super::bootstrap_sample::Grouping;
use crate::count::{Cell, Counts, SENTINEL_CODE};
use crate::error::Result;
use crate::memory;
use crate::source::SourceKind;

/// The typical weights of the rows for one class.
#[derive(Clone, Copy, Default)]
pub struct RowWeights {
    /// The weight of a row whose truth has the class: a true positive or a false negative.
    pub positive: f64,
    /// The weight of a row whose truth lacks the class: a false positive.
    pub negative: f64,
}

impl RowWeights {
    /// Returns the weight of a row that is counted in `slot` of a `UnitContribution`.
    pub fn get_slot_weight(self, slot: u32) -> f64 {
        if slot % 3 == 2 { self.negative } else { self.positive }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            positive: self.positive.max(other.positive),
            negative: self.negative.max(other.negative),
        }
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
    let repeat_weight = |weight| {
        memory::collect((0..class_count).map(|_| RowWeights { positive: weight, negative: weight }))
    };
    if !counts.is_weighted() {
        return repeat_weight(1.0);
    }
    let moments = compute_moments(counts, grouping, scale)?;
    let (all_rows, class_rows) = (moments[0], &moments[1..]);
    let overall_weight = all_rows.compute_typical_weight().unwrap_or(1.0);
    let class_weights = class_rows.iter().filter_map(|rows| rows.compute_typical_weight());
    let [largest, second_largest] = class_weights.fold([0f64; 2], |[first, second], weight| {
        [first.max(weight), second.max(first.min(weight))]
    });
    // A class without a true row may be as heavy as any other.
    let mut weights = repeat_weight(overall_weight.max(largest))?;
    for (rows, scored_index) in class_rows.iter().zip(scored_indices) {
        let (Some(positive), &Some(index)) = (rows.compute_typical_weight(), scored_index) else {
            continue;
        };
        let negative = match counts.kind {
            SourceKind::Labels => Some(if positive == largest { second_largest } else { largest }),
            _ => all_rows.subtract(*rows).compute_typical_weight(),
        };
        let negative = negative.filter(|&weight| weight > 0.0).unwrap_or(overall_weight);
        weights[index] = RowWeights { positive, negative };
    }
    Ok(weights)
}

/// Returns the moments of all rows, followed by those of the true rows of each label. Samplewise
/// counts have only the first, since their labels are not classes.
fn compute_moments(counts: &Counts, grouping: Grouping, scale: f64) -> Result<Vec<Moments>> {
    let label_count = if counts.kind == SourceKind::Samplewise { 0 } else { counts.labels.len() };
    let mut moments = memory::collect((0..label_count + 1).map(|_| Moments::default()))?;
    let list_indices = |Cell { truth, pred, .. }| {
        let has_class = truth != 0 && pred != SENTINEL_CODE;
        let is_row_total = match counts.kind.is_multilabel() {
            true => (truth, pred) == (0, SENTINEL_CODE),
            false => has_class,
        };
        let class_index = (has_class && label_count > 0).then_some(truth as usize);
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
