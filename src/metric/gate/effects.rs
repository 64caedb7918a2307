//! How each unit of a sample affects the difference between two models' scores.
//!
//! ```text
//! gradient = that of the score, at the mean of the two models' sums
//! for each unit:
//!     swap effect = gradient * (its sums for the candidate - its sums for the baseline)
//!     jackknife effect = the difference without the unit - the difference
//! ```
//!
//! The swap effects add up to about the difference. Swapping a unit's two predictions leaves the
//! mean of the sums as it is, and so only flips the sign of that unit's effect.
//!
//! Cost: O(entries + classes).

use super::paired_rows::{FN, FP, PairedSums, TP, add_sums};
use super::sample::{RowWeights, Sample, get_support};
use crate::count::ClassStats;
use crate::error::Result;
use crate::metric::average::{AbsentClasses, Average, Scoring};
use crate::{interrupt, memory};

/// The step of a numerical derivative, relative to the sums of the class.
const DERIVATIVE_STEP: f64 = 1e-5;

/// How the classes of one sample are scored.
pub(super) struct SampleScoring<'a> {
    pub scoring: &'a Scoring,
    /// For each class of the sample, its index in the per-class lists of `scoring`.
    pub classes: &'a [usize],
    pub absent: AbsentClasses,
    /// Whether a class is scored only as long as it has a true row.
    pub requires_support: bool,
    pub error_is_fn_and_fp: bool,
}

pub(super) struct Effects {
    /// Of the baseline and of the candidate.
    pub scores: [f64; 2],
    /// `(effect, copies)` of each unit whose swap effect is not 0.
    pub swap_effects: Vec<(f64, f64)>,
    pub jackknife_variance: f64,
    /// The estimated bias of the difference. A mean over small classes has one.
    pub bias: f64,
    /// The largest effect that one unit could have by losing all its true positives, or that one
    /// row could have as a false positive.
    pub unseen_effect: f64,
    /// The largest effect of one more true row that only the candidate predicts.
    unseen_gain: f64,
}

/// The numerator and the denominator of a weighted mean.
type MeanTerms = [f64; 2];

/// Returns the candidate's mean minus the baseline's.
fn subtract_means([a, b]: [MeanTerms; 2]) -> f64 {
    b[0] / b[1] - a[0] / a[1]
}

impl SampleScoring<'_> {
    fn score_class(&self, class: usize, sums: [f64; 3]) -> Option<f64> {
        self.scoring.score_class(self.classes[class], ClassStats::from_sums(sums))
    }

    fn compute_terms(&self, class: usize, sums: [f64; 3]) -> MeanTerms {
        let support = sums[TP] + sums[FN];
        let weight = match &self.scoring.average {
            Average::Given(weights) => weights[self.classes[class]],
            Average::BySupport => support,
            Average::Micro | Average::Macro => 1.0,
        };
        let score = self.score_class(class, sums).unwrap_or(self.scoring.zero_division_value);
        match score.is_nan() || (self.requires_support && support == 0.0) {
            true => [0.0; 2],
            false => [weight * score, weight],
        }
    }

    fn sum_terms(&self, class_sums: impl Iterator<Item = [f64; 3]>) -> MeanTerms {
        let score = self.scoring.zero_division_value;
        let absent_weight = match self.scoring.average {
            Average::Given(_) => self.absent.weight,
            Average::BySupport => 0.0,
            Average::Micro | Average::Macro => self.absent.class_count as f64,
        };
        let absent = if score.is_nan() { [0.0; 2] } else { [absent_weight * score, absent_weight] };
        let terms = class_sums.enumerate().map(|(class, sums)| self.compute_terms(class, sums));
        terms.fold(absent, |total, terms| [total[0] + terms[0], total[1] + terms[1]])
    }

    /// Returns the derivatives of the mean score by the tp, fn and fp of each class, at the sums
    /// that are `fraction` of the way from the baseline's to the candidate's.
    fn compute_gradients(&self, totals: &[PairedSums], fraction: f64) -> Result<Vec<[f64; 3]>> {
        let interpolate = |a: f64, b: f64| (1.0 - fraction) * a + fraction * b;
        let means =
            totals.iter().map(|[a, b]| [TP, FN, FP].map(|slot| interpolate(a[slot], b[slot])));
        let [_, total_weight] = self.sum_terms(means.clone());
        memory::collect(means.enumerate().map(|(class, sums)| {
            let weight = self.compute_terms(class, sums)[1] / total_weight;
            let step = DERIVATIVE_STEP * sums.iter().map(|sum| sum.abs()).sum::<f64>();
            [TP, FN, FP].map(|slot| {
                let [below, above] = [-step, step].map(|offset| {
                    let mut shifted = sums;
                    shifted[slot] += offset;
                    self.score_class(class, shifted).unwrap_or(f64::NAN)
                });
                let derivative = weight * (above - below) / (2.0 * step);
                if derivative.is_finite() { derivative } else { 0.0 }
            })
        }))
    }

    /// Returns the score of each model, rounded as `fbeta.score` does.
    fn compute_scores(&self, totals: &[PairedSums]) -> Result<[f64; 2]> {
        let compute_score = |model: usize| {
            let stats = totals.iter().map(|sums| ClassStats::from_sums(sums[model]));
            let classes = self.classes.iter().copied().zip(stats);
            self.scoring.compute_mean_with_absent(classes, self.absent, &mut Vec::new())
        };
        Ok([compute_score(0)?.0, compute_score(1)?.0])
    }

    /// Returns, for each class, the largest effects on either model of one `[lost true positive,
    /// added false positive]`.
    fn compute_error_effects(&self, totals: &[PairedSums]) -> Result<Vec<[f64; 2]>> {
        let [baseline, candidate] = [0.0, 1.0].map(|model| self.compute_gradients(totals, model));
        memory::collect(baseline?.into_iter().zip(candidate?).map(|(a, b)| {
            let (fn_effect, fp_effect) = ((a[TP] - a[FN]).max(b[TP] - b[FN]), (-a[FP]).max(-b[FP]));
            match self.error_is_fn_and_fp {
                true => [fn_effect + fp_effect, fp_effect],
                false => [fn_effect.max(fp_effect), fp_effect],
            }
        }))
    }

    /// See `Effects::unseen_gain`. Only classes on which the models differ are considered.
    fn compute_unseen_gain(
        &self,
        totals: &[PairedSums],
        terms: [MeanTerms; 2],
        weight: f64,
    ) -> f64 {
        let classes = totals.iter().enumerate().filter(|(_, [a, b])| a != b);
        let gains = classes.map(|(class, sums)| {
            let (mut changed_sums, mut changed_terms) = (*sums, terms);
            add_sums(&mut changed_sums, &[[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]], weight);
            self.replace_terms(&mut changed_terms, class, sums, &changed_sums);
            subtract_means(changed_terms) - subtract_means(terms)
        });
        gains.fold(0.0, f64::max)
    }

    /// Updates each model's `terms` for a change of the sums of `class` from `old` to `new`.
    fn replace_terms(
        &self,
        terms: &mut [MeanTerms; 2],
        class: usize,
        old: &PairedSums,
        new: &PairedSums,
    ) {
        for (model, terms) in terms.iter_mut().enumerate() {
            let [before, after] = [old, new].map(|sums| self.compute_terms(class, sums[model]));
            *terms = [0, 1].map(|index| terms[index] + (after[index] - before[index]));
        }
    }

    pub fn compute_effects(&self, sample: &Sample, weights: RowWeights) -> Result<Effects> {
        let totals = sample.sum_classes(self.classes.len())?;
        let gradients = self.compute_gradients(&totals, 0.5)?;
        let error_effects = self.compute_error_effects(&totals)?;
        let terms = [0, 1].map(|model| self.sum_terms(totals.iter().map(|sums| sums[model])));
        let max_fp_effect = error_effects.iter().map(|effects| effects[1]).fold(0.0, f64::max);
        let mut effects = Effects {
            scores: self.compute_scores(&totals)?,
            swap_effects: Vec::new(),
            jackknife_variance: 0.0,
            bias: 0.0,
            unseen_effect: weights.max * max_fp_effect,
            unseen_gain: self.compute_unseen_gain(&totals, terms, weights.true_mean),
        };
        for (unit_index, (unit, entries)) in sample.iter_units().enumerate() {
            interrupt::check_interrupt_periodically(unit_index)?;
            let (mut swap_effect, mut loss_effect, mut remaining_terms) = (0.0, 0.0, terms);
            for entry in entries {
                let (class, [a, b]) = (entry.class as usize, entry.sums);
                let gradient = gradients[class];
                swap_effect += (0..3).map(|slot| gradient[slot] * (b[slot] - a[slot])).sum::<f64>();
                loss_effect += a[TP].max(b[TP]) * error_effects[class][0];
                let mut remaining = totals[class];
                add_sums(&mut remaining, &entry.sums, -1.0);
                // Rounding must not leave the class a true row for one model only.
                if get_support(&remaining) == 0.0 {
                    remaining[1] = [0.0, 0.0, remaining[1][FP]];
                }
                self.replace_terms(&mut remaining_terms, class, &totals[class], &remaining);
            }
            if swap_effect != 0.0 {
                memory::push(&mut effects.swap_effects, (swap_effect, unit.copies))?;
            }
            effects.unseen_effect = effects.unseen_effect.max(loss_effect).max(swap_effect.abs());
            let jackknife_effect = subtract_means(remaining_terms) - subtract_means(terms);
            if jackknife_effect.is_finite() {
                effects.jackknife_variance += unit.copies * jackknife_effect.powi(2);
                effects.bias += unit.copies * jackknife_effect;
            }
        }
        if self.classes.len() == 1 {
            effects.bias = 0.0;
        }
        Ok(effects)
    }
}

impl Effects {
    pub fn get_difference(&self) -> f64 {
        self.scores[1] - self.scores[0]
    }

    /// Returns the sum and the variance of the swap effects for which `is_included` is true.
    pub fn sum_swap_effects(&self, is_included: impl Fn(f64) -> bool) -> [f64; 2] {
        let included = self.swap_effects.iter().filter(|&&(effect, _)| is_included(effect));
        included.fold([0.0; 2], |[sum, variance], &(effect, copies)| {
            [sum + copies * effect, variance + copies * effect * effect]
        })
    }

    /// Returns by how many standard errors the difference is below `-margin`.
    ///
    /// With no margin it never exceeds the standardized sum of the swap effects, so the sign-flip
    /// test keeps its level for exchangeable models. The jackknife variance covers other models
    /// with equal scores, such as one with higher precision and one with higher recall. It
    /// includes an unseen row, since a few true rows may not show that the baseline misses some.
    pub fn compute_drop_statistic(&self, margin: f64) -> f64 {
        let ([sum, variance], difference) =
            (self.sum_swap_effects(|_| true), self.get_difference());
        // The swap effects are linear and the score is not, so they are rescaled to its drop.
        let (center, scale) = match difference < 0.0 && sum < 0.0 {
            true => (difference, difference / sum),
            false => (difference.max(sum), 1.0),
        };
        let jackknife_deviation = self.jackknife_variance.sqrt().hypot(self.unseen_gain);
        let deviation = (scale * variance.sqrt()).max(jackknife_deviation);
        // The bias grows with the true drop, so more than half the margin is noise.
        let tolerated_drop = margin + (-self.bias).clamp(0.0, margin / 2.0);
        if variance > 0.0 { -(center + tolerated_drop) / deviation } else { f64::NEG_INFINITY }
    }
}
