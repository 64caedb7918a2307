//! The outcome of each row: what it adds to the tp, fn and fp of each class, for two models.
//!
//! Unweighted rows with the same three labels share one outcome, so a million rows of 17 classes
//! have at most 4,913. Any other row has its own. Cost: O(rows).

use std::ops::Range;

use crate::column::{Column, RowShape, make_integer_column};
use crate::count::{Counts, Job, SENTINEL_CODE};
use crate::encode::RowGroups;
use crate::error::Result;
use crate::label::{self, Label, Union};
use crate::source::{SourceKind, synthetic_keys};
use crate::threads::Threads;
use crate::{interrupt, memory};

pub(super) const TP: usize = 0;
pub(super) const FN: usize = 1;
pub(super) const FP: usize = 2;

/// The `[tp, fn, fp]` of one class, for the baseline and for the candidate.
pub(super) type PairedSums = [[f64; 3]; 2];

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub class: u32,
    pub sums: PairedSums,
}

pub(super) fn add_sums(total: &mut PairedSums, sums: &PairedSums, factor: f64) {
    let pairs = total.as_flattened_mut().iter_mut().zip(sums.as_flattened());
    pairs.for_each(|(total, value)| *total += factor * value);
}

/// Sorts `entries[start..]` by class, and adds up those of one class.
pub(super) fn merge_entries(entries: &mut Vec<Entry>, start: usize) {
    entries[start..].sort_by_key(|entry| entry.class);
    let mut end = start;
    for index in start..entries.len() {
        let entry = entries[index];
        match entries[start..end].last_mut().filter(|last| last.class == entry.class) {
            Some(last) => add_sums(&mut last.sums, &entry.sums, 1.0),
            None => (entries[end], end) = (entry, end + 1),
        }
    }
    entries.truncate(end);
}

/// One copy of a row.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    pub entries: Range<usize>,
    /// The row's frequency, or 1. It is 0 if the row is dropped.
    pub copies: f64,
    /// The elements of a mask, or 1.
    pub element_count: f64,
    /// The weight of all elements.
    pub weight: f64,
}

/// How the candidate's prediction for a row differs from the baseline's.
#[derive(Clone, Copy)]
enum Change {
    Dropped = -1,
    None,
    Regressed,
    Improved,
    Other,
}

pub struct PairedRows {
    pub kind: SourceKind,
    /// The classes of the truth and of both models, sorted.
    pub classes: Vec<Label>,
    pub(super) entries: Vec<Entry>,
    pub(super) outcomes: Vec<Outcome>,
    pub(super) outcome_by_row: Vec<u32>,
}

impl PairedRows {
    /// Counts the `jobs` of the baseline and of the candidate.
    pub fn new(jobs: &[Job; 2], threads: Threads) -> Result<Self> {
        let (first_job, row_count) = (&jobs[0], jobs[0].source.row_count());
        let kind = first_job.source.kind();
        let shares_outcomes = kind == SourceKind::Labels
            && first_job.weight.is_none()
            && matches!(first_job.source.columns()[0].row_shape, RowShape::Flat);
        let (outcome_by_row, key) = if shares_outcomes {
            let [baseline, candidate] = jobs.each_ref().map(|job| job.source.columns());
            let columns = [baseline[0], baseline[1], candidate[1]].map(Column::clone);
            let indices = RowGroups::from_columns(&columns, 0..row_count)?.indices;
            let keys = memory::collect(indices.iter().map(|&index| index.into()))?;
            (indices, make_integer_column(keys))
        } else {
            let indices = memory::collect(0..row_count as u32)?;
            (indices, synthetic_keys::make_key_column(row_count, None))
        };
        let count = |job: &Job| job.with_keys(vec![key.clone()])?.count(false, threads);
        let counts = [count(&jobs[0])?, count(&jobs[1])?];
        let [baseline, candidate] = counts.each_ref().map(|counts| &counts.labels[..]);
        label::validate_same_kind(baseline, candidate, "the labels of pred_a and pred_b")?;
        let Union { labels: classes, left, right } = Union::new(baseline, candidate)?;
        let outcome_count = outcome_by_row.iter().max().map_or(0, |&index| index as usize + 1);
        let outcomes = memory::collect((0..outcome_count).map(|_| Outcome::default()))?;
        let mut rows = Self { kind, classes, entries: Vec::new(), outcomes, outcome_by_row };
        let counts_copies = shares_outcomes || first_job.has_frequencies();
        rows.add_outcomes(&counts, [&left, &right], counts_copies)?;
        if shares_outcomes {
            rows.outcomes.iter_mut().for_each(|outcome| outcome.copies = outcome.copies.min(1.0));
        }
        Ok(rows)
    }

    /// Sets the outcome of each group of `counts`. With `counts_copies`, the rows of a group are
    /// copies of one row, and otherwise its elements.
    fn add_outcomes(
        &mut self,
        counts: &[Counts; 2],
        class_indices: [&[u32]; 2],
        counts_copies: bool,
    ) -> Result<()> {
        let totals = counts[0].totals;
        // Weights of about 1 have squares that neither overflow nor underflow.
        let scale = match totals.counted.weight {
            Some(_) => (totals.counted.row_count as f64 / totals.magnitude).clamp(1e-300, 1e300),
            None => 1.0,
        };
        let [baseline_ranges, candidate_ranges] =
            counts.each_ref().map(|counts| counts.iter_group_ranges(0..counts.groups.count()));
        for (key, ranges) in
            counts[0].groups.labels.iter().zip(baseline_ranges.zip(candidate_ranges))
        {
            let &Label::Int(outcome_index) = key else { unreachable!("the keys are indices") };
            interrupt::check_interrupt_periodically(outcome_index as usize)?;
            let counted = counts[0].compute_totals_in(ranges.0.clone()).counted;
            if counted.row_count == 0 {
                continue;
            }
            let copies = if counts_copies { counted.row_count as f64 } else { 1.0 };
            let start = self.entries.len();
            for (model, range) in [ranges.0, ranges.1].into_iter().enumerate() {
                self.entries.try_reserve(2 * range.len())?;
                let cells = counts[model].entries_in(range);
                for (cell, count) in cells.filter(|(cell, _)| cell.truth != SENTINEL_CODE) {
                    cell.for_each_sum_index(|index| {
                        let mut sums = PairedSums::default();
                        sums[model][index % 3] = count.value() / copies * scale;
                        self.entries.push(Entry { class: class_indices[model][index / 3], sums });
                    });
                }
            }
            merge_entries(&mut self.entries, start);
            self.outcomes[outcome_index as usize] = Outcome {
                entries: start..self.entries.len(),
                copies,
                element_count: counted.row_count as f64 / copies,
                weight: counted.value() / copies * scale,
            };
        }
        Ok(())
    }

    pub fn row_count(&self) -> usize {
        self.outcome_by_row.len()
    }

    /// Returns `convert` of each row's entries, which are `None` if the row is dropped.
    fn map_rows<T: Copy>(&self, convert: impl Fn(Option<&[Entry]>) -> T) -> Result<Vec<T>> {
        let values = memory::collect(self.outcomes.iter().map(|outcome| {
            convert((outcome.copies > 0.0).then(|| &self.entries[outcome.entries.clone()]))
        }))?;
        memory::collect(self.outcome_by_row.iter().map(|&outcome| values[outcome as usize]))
    }

    /// Returns the `Change` of each row. A row has regressed if the candidate has more errors.
    pub fn list_changes(&self) -> Result<Vec<i8>> {
        // A wrong single label is one error, although it is also a false positive.
        let fp_factor = f64::from(self.kind.is_multilabel());
        self.map_rows(|entries| {
            let Some(entries) = entries else { return Change::Dropped as i8 };
            let count_errors = |sums: [f64; 3]| sums[FN] + fp_factor * sums[FP];
            let [baseline, candidate] = [0, 1].map(|model| -> f64 {
                entries.iter().map(|entry| count_errors(entry.sums[model])).sum()
            });
            (match candidate.total_cmp(&baseline) {
                _ if entries.iter().all(|entry| entry.sums[0] == entry.sums[1]) => Change::None,
                std::cmp::Ordering::Greater => Change::Regressed,
                std::cmp::Ordering::Less => Change::Improved,
                std::cmp::Ordering::Equal => Change::Other,
            }) as i8
        })
    }

    /// Returns whether each row is counted and the baseline predicts a class for it: one of
    /// `valid_classes`, if those are given. An empty set of labels is an answer.
    pub fn list_answered_rows(&self, valid_classes: Option<&[Label]>) -> Result<Vec<bool>> {
        let is_answer = |entry: &Entry| {
            entry.sums[0][TP] + entry.sums[0][FP] != 0.0
                && valid_classes
                    .is_none_or(|valid| valid.contains(&self.classes[entry.class as usize]))
        };
        self.map_rows(|entries| {
            entries
                .is_some_and(|entries| self.kind.is_multilabel() || entries.iter().any(is_answer))
        })
    }
}
