//! Per-class scores and their averages.

use super::formula::{Measure, choose_safe_scale};
use crate::count::{ClassStats, ClassSums, WeightedCount};
use crate::error::Result;
use crate::label::Label;
use crate::source::SourceKind;
use crate::sum::sum_pairwise;

/// The classes to score, as `(index, stats)`. `index` refers to the per-class lists of `Scoring`.
pub trait IndexedClassStats: ExactSizeIterator<Item = (usize, ClassStats)> + Clone {}

impl<I: ExactSizeIterator<Item = (usize, ClassStats)> + Clone> IndexedClassStats for I {}

#[derive(Clone, Debug)]
pub enum Measures {
    All(Measure),
    /// One measure per class.
    Each(Vec<Measure>),
}

#[derive(Clone, Debug)]
pub enum Average {
    /// One score of the sums over all classes.
    Micro,
    Macro,
    BySupport,
    /// A weight for each class.
    Given(Vec<f64>),
}

impl Average {
    /// Returns `None` if `weights` is not empty and has no positive value.
    pub fn from_class_weights(mut weights: Vec<f64>) -> Option<Self> {
        let max_weight = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight *= choose_safe_scale(max_weight));
        (weights.is_empty() || max_weight > 0.0).then_some(Self::Given(weights))
    }
}

/// The number of scored classes that have no rows, and their total weight in `Average::Given`.
#[derive(Clone, Copy, Default)]
pub struct AbsentClasses {
    pub class_count: usize,
    pub weight: f64,
}

#[derive(Clone, Debug)]
pub struct Scoring {
    pub measures: Measures,
    pub average: Average,
    /// The score if the denominator is zero. NaN excludes the class from the mean.
    pub zero_division_value: f64,
}

impl Scoring {
    /// Returns the score of `class`, or `None` if it is undefined.
    #[inline(always)]
    pub fn score_class(&self, class: usize, stats: ClassStats) -> Option<f64> {
        match &self.measures {
            Measures::All(measure) => measure.score(stats),
            Measures::Each(measures) => measures[class].score(stats),
        }
    }

    /// Overwrites `scores` with the score of each class. Returns whether any was undefined.
    #[inline(always)]
    pub fn score_classes(
        &self,
        classes: impl IndexedClassStats,
        scores: &mut Vec<f64>,
    ) -> Result<bool> {
        let mut any_undefined = false;
        scores.clear();
        scores.try_reserve(classes.len())?;
        scores.extend(classes.map(|(class, stats)| {
            self.score_class(class, stats).unwrap_or_else(|| {
                any_undefined = true;
                self.zero_division_value
            })
        }));
        Ok(any_undefined)
    }

    /// Returns the average, and whether any class score was undefined. `scores` is a scratch
    /// buffer.
    #[inline(always)]
    pub fn compute_mean(
        &self,
        classes: impl IndexedClassStats,
        scores: &mut Vec<f64>,
    ) -> Result<(f64, bool)> {
        self.compute_mean_with_absent(classes, AbsentClasses::default(), scores)
    }

    /// Same as `compute_mean`, including the `absent` classes, which have no rows.
    #[inline(always)]
    pub fn compute_mean_with_absent(
        &self,
        classes: impl IndexedClassStats,
        absent: AbsentClasses,
        scores: &mut Vec<f64>,
    ) -> Result<(f64, bool)> {
        if let Average::Micro = self.average {
            let score =
                self.score_class(0, ClassStats::sum_class_stats(classes.map(|(_, stats)| stats)));
            return Ok((score.unwrap_or(self.zero_division_value), score.is_none()));
        }
        if classes.len() + absent.class_count == 0 {
            return Ok((self.zero_division_value, true));
        }
        let any_undefined = self.score_classes(classes.clone(), scores)? || absent.class_count > 0;
        Ok((self.average_scores(classes, absent, scores)?, any_undefined))
    }

    /// Same as `compute_mean`, over multilabel `rows` given as `(pattern, count)`.
    pub fn compute_samplewise_mean<'a>(
        &self,
        rows: impl Iterator<Item = (&'a Label, WeightedCount)> + Clone,
        scores: &mut Vec<f64>,
    ) -> Result<(f64, bool)> {
        let mut any_undefined = false;
        scores.clear();
        for (pattern, _) in rows.clone() {
            let score = self.score_class(0, ClassStats::from_pattern(pattern));
            any_undefined |= score.is_none();
            crate::memory::push(scores, score.unwrap_or(self.zero_division_value))?;
        }
        Ok((
            compute_weighted_mean(scores, rows.map(|row| row.1.value()))?
                .unwrap_or_else(|| compute_unweighted_mean(scores, [0.0; 2])),
            any_undefined,
        ))
    }

    /// Same as `compute_mean`, over all classes of `sums`.
    #[inline(always)]
    pub fn compute_mean_of_sums(&self, sums: &ClassSums) -> Result<(f64, bool)> {
        if sums.kind == SourceKind::Samplewise {
            let rows = sums
                .labels
                .iter()
                .enumerate()
                .map(|(class, pattern)| (pattern, sums.get_class_counts(class)[0]));
            return self.compute_samplewise_mean(rows, &mut Vec::new());
        }
        self.compute_mean(sums.list_class_stats()?, &mut Vec::new())
    }

    #[inline(always)]
    fn average_scores(
        &self,
        classes: impl IndexedClassStats,
        absent: AbsentClasses,
        scores: &mut Vec<f64>,
    ) -> Result<f64> {
        let absent_count =
            if self.zero_division_value.is_nan() { 0.0 } else { absent.class_count as f64 };
        let weighted = match &self.average {
            Average::Given(weights) => {
                scores.try_reserve(1)?;
                scores.extend((absent_count > 0.0).then_some(self.zero_division_value));
                let weights = classes.map(|(class, _)| weights[class]).chain([absent.weight]);
                compute_weighted_mean(scores, weights)?
            }
            Average::BySupport => {
                compute_weighted_mean(scores, classes.map(|(_, stats)| stats.support))?
            }
            _ => None,
        };
        // Weights that sum to zero give the unweighted mean, as in scikit-learn.
        Ok(weighted.unwrap_or_else(|| {
            compute_unweighted_mean(
                scores,
                [absent_count, if absent_count > 0.0 { self.zero_division_value } else { 0.0 }],
            )
        }))
    }
}

/// Returns the mean of the non-NaN `scores` and of `extra_count` copies of `extra_value`.
#[inline(always)]
fn compute_unweighted_mean(scores: &[f64], [extra_count, extra_value]: [f64; 2]) -> f64 {
    let valid_count = scores.iter().filter(|score| !score.is_nan()).count();
    let sum = sum_pairwise(0..scores.len(), &|class| {
        if scores[class].is_nan() { 0.0 } else { scores[class] }
    });
    (sum + extra_count * extra_value) / (valid_count as f64 + extra_count)
}

/// Removes NaN from `scores` and returns their weighted mean, or `None` if the weights sum to zero.
fn compute_weighted_mean(
    scores: &mut Vec<f64>,
    weights: impl Iterator<Item = f64>,
) -> Result<Option<f64>> {
    // Compact the non-NaN scores to the front, and append their weights to the same buffer.
    let (class_count, mut valid_count, mut max_weight) = (scores.len(), 0, 0f64);
    scores.try_reserve(class_count)?;
    for (class, weight) in weights.enumerate().take(class_count) {
        if !scores[class].is_nan() {
            scores[valid_count] = scores[class];
            scores.push(weight);
            (valid_count, max_weight) = (valid_count + 1, max_weight.max(weight.abs()));
        }
    }
    let (weights, scale) = (&scores[class_count..], choose_safe_scale(max_weight));
    let total_weight = sum_pairwise(0..valid_count, &|class| weights[class] * scale);
    let mean = sum_pairwise(0..valid_count, &|class| scores[class] * (weights[class] * scale))
        / total_weight;
    scores.truncate(valid_count);
    Ok((total_weight != 0.0).then_some(mean))
}
