//! Serialization of counts to flat arrays. Deserialization validates its input, which may be
//! corrupt.

use super::cell::{Cell, SENTINEL_CODE};
use super::counts::Counts;
use super::weighted_count::WeightedCount;
use crate::error::{Error, Result};
use crate::label::{Keys, Label};
use crate::memory;
use crate::source::SourceKind;
use crate::sum::CompensatedSum;

/// The entries of `Counts`.
#[derive(Default)]
pub struct SerializedCounts {
    /// `[truth, pred, row_count]` per entry, coded as in `Cell`, with -1 for `SENTINEL_CODE`.
    pub integers: Vec<i64>,
    /// Per entry, the rounded weight and its compensation term.
    pub weights: Option<Vec<f64>>,
    /// Per entry, the group index; empty if there are no keys.
    pub groups: Vec<i64>,
}

pub fn make_invalid_counts_error() -> Error {
    Error::invalid("the serialized entries do not form a valid confusion matrix", "")
}

/// Returns the two components of each weight. A non-finite weight is written as 0: only that of
/// dropped rows can overflow, and it is never read.
pub fn flatten_weights(
    weighted_counts: impl ExactSizeIterator<Item = WeightedCount>,
) -> Result<Vec<f64>> {
    let components = |weighted_count: WeightedCount| {
        if weighted_count.value().is_finite() {
            weighted_count.sum().components()
        } else {
            [0.0; 2]
        }
    };
    Ok(memory::collect(weighted_counts.map(components))?.into_flattened())
}

/// Returns the count with `row_count` rows and the weight at `index` of `components`, or `None` if
/// `row_count` is negative or `index` is out of bounds.
pub fn parse_weighted_count(
    row_count: i64,
    components: Option<&[f64]>,
    index: usize,
) -> Option<WeightedCount> {
    let sum = |components: &[f64]| {
        Some(
            CompensatedSum::from(*components.get(2 * index)?)
                + CompensatedSum::from(*components.get(2 * index + 1)?),
        )
    };
    let weight = components.map_or(Some(None), |components| sum(components).map(Some))?;
    Some(WeightedCount { row_count: row_count.try_into().ok()?, weight })
}

impl SerializedCounts {
    pub fn from_counts(counts: &Counts) -> Result<Self> {
        let integers = counts.entries().map(|(cell, weighted_count)| {
            [(cell.truth as i32).into(), (cell.pred as i32).into(), weighted_count.row_count as i64]
        });
        let group_limit = if counts.groups.width > 0 { usize::MAX } else { 0 };
        Ok(Self {
            integers: memory::collect(integers)?.into_flattened(),
            weights: counts
                .is_weighted()
                .then(|| flatten_weights(counts.entries().map(|entry| entry.1)))
                .transpose()?,
            groups: memory::collect(
                counts.entries().take(group_limit).map(|(cell, _)| cell.group.into()),
            )?,
        })
    }

    pub fn to_counts(&self, kind: SourceKind, keys: Keys, classes: &[Label]) -> Result<Counts> {
        let (integers, remainder) = self.integers.as_chunks::<3>();
        let parse_class =
            |code: i64| (-1..=classes.len() as i64).contains(&code).then_some(code as u32);
        let parse_entry = |(index, &[truth, pred, row_count]): (usize, &[i64; 3])| {
            let group =
                if keys.width > 0 { u32::try_from(*self.groups.get(index)?).ok()? } else { 0 };
            let cell = Cell { group, truth: parse_class(truth)?, pred: parse_class(pred)? };
            let weighted_count = parse_weighted_count(row_count, self.weights.as_deref(), index)?;
            let is_valid_cell = match (cell.truth, cell.pred) {
                (0, 0) | (SENTINEL_CODE, SENTINEL_CODE) => true,
                (SENTINEL_CODE, _) => false,
                (0, _) | (_, SENTINEL_CODE) => kind.is_multilabel(),
                (truth, pred) => truth == pred || pred == 0 || !kind.is_multilabel(),
            };
            (is_valid_cell && row_count > 0 && (group as usize) < keys.count())
                .then_some((cell, weighted_count))
        };
        let entries = memory::try_collect(integers.iter().enumerate().map(|(index, values)| {
            parse_entry((index, values)).ok_or_else(|| {
                let problem = format!(
                    "cell {index} with [truth, pred, rows]={values:?}, or its group or weight, \
                     is invalid in a confusion matrix of kind={} with {} classes",
                    kind.name(),
                    classes.len()
                );
                Error::invalid(problem, "")
            })
        }))?;
        let counts = Counts::from_entries(kind, keys, classes, entries, self.weights.is_some())?;
        let is_valid = remainder.is_empty()
            && self.weights.as_ref().is_none_or(|weights| weights.len() == 2 * integers.len())
            && (1..counts.groups.count())
                .all(|group| counts.groups.get(group - 1) < counts.groups.get(group))
            && (kind != SourceKind::Indicators
                || (0..).zip(classes).all(|(column, label)| *label == Label::Int(column)))
            && (kind != SourceKind::Indicators
                || !classes.is_empty()
                || counts.totals.counted.row_count == 0)
            && (matches!(kind, SourceKind::Labels | SourceKind::Multisets)
                || are_label_counts_within_row_count(&counts)?);
        if is_valid { Ok(counts) } else { Err(make_invalid_counts_error()) }
    }
}

/// Returns whether each class's tp + fn + fp is at most the total row count.
fn are_label_counts_within_row_count(counts: &Counts) -> Result<bool> {
    let sums = counts.compute_class_sums()?;
    Ok((0..sums.labels.len()).all(|class| {
        sums.get_class_counts(class).into_iter().sum::<WeightedCount>().row_count
            <= sums.totals.counted.row_count
    }))
}
