//! Per-class tp, fn and fp: the sufficient statistics of every score.

use super::cell::SENTINEL_CODE;
use super::counts::Counts;
use super::weighted_count::{Totals, WeightedCount, WeightedCounts};
use crate::error::{Error, Result};
use crate::kernel::counter::Counter;
use crate::label::{self, Label, Union};
use crate::memory;
use crate::source::{SourceKind, samplewise};
use crate::sum::CompensatedSum;

/// The inputs of the F-beta formula for one class.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClassStats {
    pub tp: f64,
    pub predicted: f64,
    pub support: f64,
}

impl ClassStats {
    #[inline(always)]
    pub fn from_weighted_counts([tp, fn_, fp]: [WeightedCount; 3]) -> Self {
        Self { tp: tp.value(), predicted: (tp + fp).value(), support: (tp + fn_).value() }
    }

    #[inline(always)]
    pub fn from_sums([tp, fn_, fp]: [f64; 3]) -> Self {
        Self { tp, predicted: tp + fp, support: tp + fn_ }
    }

    /// Returns the statistics of one multilabel row, from its packed `pattern`.
    #[inline(always)]
    pub fn from_pattern(pattern: &Label) -> Self {
        Self::from_weighted_counts(
            samplewise::unpack_pattern(pattern).map(WeightedCount::from_row_count),
        )
    }

    /// Returns the element-wise sum of `class_stats`.
    pub fn sum_class_stats(class_stats: impl Iterator<Item = Self>) -> Self {
        let mut sums = [CompensatedSum::default(); 3];
        for stats in class_stats {
            sums[0] += stats.tp;
            sums[1] += stats.predicted;
            sums[2] += stats.support;
        }
        let [tp, predicted, support] = sums.map(CompensatedSum::value);
        Self { tp, predicted, support }
    }
}

/// Each class's tp, fn and fp. They are disjoint, so no score needs a subtraction.
#[derive(Clone, Debug, Default)]
pub struct ClassSums {
    pub kind: SourceKind,
    pub labels: Vec<Label>,
    weighted_counts: WeightedCounts,
    /// Per class, the multilabel rows in which it is skipped; empty if there are none.
    skipped: Vec<WeightedCount>,
    pub totals: Totals,
    /// Whether the sums that `select` was called on have a true positive in any class.
    parent_has_true_positive: bool,
}

impl Counts {
    /// Returns the class sums over all groups. For samplewise counts, each (group, pattern) pair is
    /// a separate class whose tp is its row count.
    pub fn compute_class_sums(&self) -> Result<ClassSums> {
        if self.kind == SourceKind::Samplewise {
            let pattern_entries =
                || self.entries().filter(|(cell, _)| cell.class_indices().next().is_some());
            let labels = memory::try_collect::<_, Error>(
                pattern_entries().map(|(cell, _)| Ok(self.labels[cell.truth as usize - 1].clone())),
            )?;
            let mut sums = ClassSums::zeroed(self.kind, labels, self.is_weighted(), self.totals)?;
            pattern_entries().enumerate().for_each(|(class, (_, weighted_count))| {
                sums.weighted_counts.add(3 * class, weighted_count)
            });
            return Ok(sums);
        }
        let mut sums = ClassSums::zeroed(
            self.kind,
            memory::copy_slice(&self.labels)?,
            self.is_weighted(),
            self.totals,
        )?;
        for (cell, weighted_count) in self.entries() {
            cell.for_each_sum_index(|sum_index| {
                sums.weighted_counts.add(sum_index, weighted_count)
            });
            if cell.pred == SENTINEL_CODE && cell.class_indices().next().is_some() {
                sums.add_skipped(cell.truth as usize - 1, weighted_count)?;
            }
        }
        Ok(sums)
    }
}

impl ClassSums {
    pub fn zeroed(
        kind: SourceKind,
        labels: Vec<Label>,
        weighted: bool,
        totals: Totals,
    ) -> Result<Self> {
        let weighted_counts = WeightedCounts::zeroed(3 * labels.len(), weighted)?;
        Ok(Self {
            kind,
            labels,
            weighted_counts,
            skipped: Vec::new(),
            totals,
            parent_has_true_positive: false,
        })
    }

    pub fn is_weighted(&self) -> bool {
        self.weighted_counts.is_weighted()
    }

    #[inline(always)]
    pub fn add(&mut self, class: usize, weighted_counts: [WeightedCount; 3]) {
        (3 * class..).zip(weighted_counts).for_each(|(sum_index, weighted_count)| {
            self.weighted_counts.add(sum_index, weighted_count)
        });
    }

    #[inline(always)]
    pub(super) fn set<A: Counter>(&mut self, class: usize, counters: [A; 3]) {
        (3 * class..)
            .zip(counters)
            .for_each(|(sum_index, counter)| self.weighted_counts.set(sum_index, counter));
    }

    fn add_skipped(&mut self, class: usize, weighted_count: WeightedCount) -> Result<()> {
        if self.skipped.is_empty() {
            self.skipped = memory::collect(self.labels.iter().map(|_| WeightedCount::default()))?;
        }
        self.skipped[class] = self.skipped[class] + weighted_count;
        Ok(())
    }

    #[inline(always)]
    pub fn get_class_counts(&self, class: usize) -> [WeightedCount; 3] {
        // `array::map` is not inlined here, which doubles the cost for a million classes.
        let first_index = 3 * class;
        [
            self.weighted_counts.get(first_index),
            self.weighted_counts.get(first_index + 1),
            self.weighted_counts.get(first_index + 2),
        ]
    }

    /// Returns each class's index and statistics, or an error if their sum would overflow.
    #[inline(always)]
    pub fn list_class_stats(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = (usize, ClassStats)> + Clone> {
        let class_stats = (0..self.labels.len()).map(
            #[inline(always)]
            |class| (class, ClassStats::from_weighted_counts(self.get_class_counts(class))),
        );
        // Amounts below this limit cannot overflow in a sum over any number of classes.
        if !self.weighted_counts.are_all_below(1e290) {
            let add = |[predicted, support]: [f64; 2], (_, stats): (_, ClassStats)| {
                [predicted + stats.predicted.abs(), support + stats.support.abs()]
            };
            if !class_stats.clone().fold([0.0; 2], add).iter().all(|sum| sum.is_finite()) {
                return Err(Error::weight_overflow());
            }
        }
        Ok(class_stats)
    }

    /// Returns the sums of `requested_labels` in that order, with zeros for an absent label.
    /// `self.labels` must be sorted.
    pub fn select(&self, requested_labels: Vec<Label>) -> Result<Self> {
        let classes = memory::collect(label::find_indices(&requested_labels, &self.labels))?;
        let mut sums = Self::zeroed(self.kind, requested_labels, self.is_weighted(), self.totals)?;
        for (index, class) in
            classes.into_iter().enumerate().filter_map(|(index, class)| Some((index, class?)))
        {
            sums.add(index, self.get_class_counts(class));
            self.skipped
                .get(class)
                .map_or(Ok(()), |&weighted_count| sums.add_skipped(index, weighted_count))?;
        }
        Ok(Self { parent_has_true_positive: self.has_true_positive(), ..sums })
    }

    /// Returns the sum of two single-label sums whose labels are sorted.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let Union { labels, left, right } = Union::new(&self.labels, &other.labels)?;
        let is_weighted = self.is_weighted() || other.is_weighted();
        let mut merged =
            Self::zeroed(self.kind, labels, is_weighted, self.totals.merge(other.totals)?)?;
        for (sums, indices) in [(self, left), (other, right)] {
            for (class, index) in indices.into_iter().enumerate() {
                merged.add(index as usize, sums.get_class_counts(class));
            }
        }
        Ok(merged)
    }

    /// Returns the sums of `positive`, or `None` if it is not a valid binary positive label. As in
    /// scikit-learn, any `positive` is valid when there are fewer than two classes.
    pub fn select_binary(&self, positive: Label) -> Result<Option<Self>> {
        let is_valid =
            self.labels.len() < 2 || (self.labels.len() == 2 && self.labels.contains(&positive));
        (self.kind == SourceKind::Labels && is_valid)
            .then(|| self.select(vec![positive]))
            .transpose()
    }

    /// Returns whether any class has a true positive, including classes that `select` removed.
    pub fn has_true_positive(&self) -> bool {
        self.parent_has_true_positive
            || (0..self.labels.len()).any(|class| self.get_class_counts(class)[0].row_count > 0)
    }

    /// Returns the rows that are predicted exactly, for single-label or samplewise sums.
    pub fn count_correct(&self) -> WeightedCount {
        let is_correct = |&class: &usize| {
            self.kind != SourceKind::Samplewise
                || samplewise::unpack_pattern(&self.labels[class])[1..] == [0, 0]
        };
        (0..self.labels.len()).filter(is_correct).map(|class| self.get_class_counts(class)[0]).sum()
    }

    /// Returns `[tn, fp, fn, tp]` per class, or per pattern for rows that have `width` labels.
    pub fn compute_quadrants(&self, width: u64) -> Result<Vec<[WeightedCount; 4]>> {
        memory::collect(self.labels.iter().enumerate().map(|(class, label)| {
            let [tp, fn_, fp] = self.get_class_counts(class);
            let evaluated =
                self.totals.counted.subtract(self.skipped.get(class).copied().unwrap_or_default());
            match (self.kind, samplewise::unpack_pattern(label)) {
                (SourceKind::Samplewise, [pattern_tp, pattern_fn, pattern_fp]) => [
                    width.saturating_sub(pattern_tp + pattern_fn + pattern_fp),
                    pattern_fp,
                    pattern_fn,
                    pattern_tp,
                ]
                .map(|factor| tp.multiply(factor)),
                (SourceKind::Multisets, _) => [WeightedCount::default(), fp, fn_, tp],
                _ => [evaluated.subtract(tp + fn_ + fp), fp, fn_, tp],
            }
        }))
    }
}
