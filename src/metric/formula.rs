//! The F-beta formula on tp, predicted and support, safe from overflow and underflow.

use crate::count::ClassStats;
use crate::error::{Error, Result};
use crate::memory;

/// A β that is not negative and whose square is finite, or infinity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Beta(f64);

impl Beta {
    pub const PRECISION: Self = Self(0.0);
    pub const RECALL: Self = Self(f64::INFINITY);

    pub fn new(value: f64) -> Result<Self> {
        if value.is_nan() || value < 0.0 {
            Err(Error::invalid(format!("beta must be 0 or more, got {value}"), ""))
        } else if value.is_finite() && (value * value).is_infinite() {
            Err(Error::BetaOverflow)
        } else {
            Ok(Self(value))
        }
    }

    pub fn value(self) -> f64 {
        self.0
    }

    /// Returns `(1 + β²)·tp / (predicted + β²·support)`, or `None` if the denominator is zero.
    #[inline(always)]
    pub fn score(self, stats: ClassStats) -> Option<f64> {
        let is_ratio = self == Self::PRECISION || self == Self::RECALL;
        self.score_without_scaling(stats)
            .or_else(|| if is_ratio { None } else { self.score_with_scaling(stats) })
    }

    /// Returns the score, or `None` if it is undefined or may need scaling. Loops over this
    /// function can be vectorized.
    #[inline(always)]
    pub fn score_without_scaling(self, stats: ClassStats) -> Option<f64> {
        if self == Self::PRECISION || self == Self::RECALL {
            let denominator = if self == Self::RECALL { stats.support } else { stats.predicted };
            return (denominator != 0.0).then_some(stats.tp / denominator);
        }
        let beta_squared = self.0 * self.0;
        let numerator = (1.0 + beta_squared) * stats.tp;
        let denominator = beta_squared * stats.support + stats.predicted;
        // A term that underflowed is negligible relative to a denominator in this range.
        let is_in_safe_range = (beta_squared >= 1e-200)
            & (1e-100..=f64::MAX).contains(&denominator)
            & (numerator.abs() <= f64::MAX);
        is_in_safe_range.then_some(numerator / denominator)
    }

    /// Returns the score of each element of `class_stats`, with 0 for an undefined score.
    pub fn score_all(
        self,
        class_stats: impl ExactSizeIterator<Item = ClassStats> + Clone,
    ) -> Result<Vec<f64>> {
        let score_or_nan = |stats| self.score_without_scaling(stats).unwrap_or(f64::NAN);
        let mut scores = memory::collect(class_stats.clone().map(score_or_nan))?;
        for (score, stats) in scores.iter_mut().zip(class_stats).filter(|(score, _)| score.is_nan())
        {
            *score = self.score(stats).unwrap_or(0.0);
        }
        Ok(scores)
    }

    fn score_with_scaling(self, ClassStats { tp, predicted, support }: ClassStats) -> Option<f64> {
        // Dividing through by β² swaps the two sums' roles and leaves a factor of at most 1.
        let (factor, full_term, damped_term) = match self.0 <= 1.0 {
            true => (self.0, predicted, support),
            false => (1.0 / self.0, support, predicted),
        };
        let scale = choose_safe_scale(
            full_term.abs().max((factor * damped_term * factor).abs()).max(tp.abs()),
        );
        // In this order of evaluation, no product overflows, and only negligible ones underflow.
        let scaled_factor = factor * scale.sqrt();
        let denominator = full_term * scale + scaled_factor * damped_term * scaled_factor;
        if denominator != 0.0 {
            Some((1.0 + factor * factor) * (tp * scale) / denominator)
        } else if full_term == 0.0 && damped_term != 0.0 {
            // The denominator underflowed; its exact value is not zero.
            Some(if tp == 0.0 { 0.0 } else { f64::INFINITY * tp.signum() * damped_term.signum() })
        } else {
            None
        }
    }
}

/// Returns a power of two that scales values up to `max_magnitude` away from both float64 overflow
/// and underflow.
pub fn choose_safe_scale(max_magnitude: f64) -> f64 {
    match max_magnitude {
        ..1e100 => 2f64.powi(600),
        ..1e290 => 1.0,
        _ => 2f64.powi(-40),
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Measure {
    F(Beta),
    Jaccard,
}

impl Measure {
    #[inline(always)]
    pub fn score(self, stats: ClassStats) -> Option<f64> {
        match self {
            Self::F(beta) => beta.score(stats),
            Self::Jaccard => {
                let union = stats.support + (stats.predicted - stats.tp);
                (union != 0.0).then(|| stats.tp / union)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_score(beta: f64, [tp, predicted, support]: [f64; 3]) -> Option<f64> {
        Beta::new(beta).unwrap().score(ClassStats { tp, predicted, support })
    }

    #[test]
    fn score_matches_formula() {
        assert_eq!(compute_score(2.0, [2.0, 3.0, 4.0]), Some(10.0 / 19.0));
        assert_eq!(compute_score(0.0, [2.0, 3.0, 4.0]), Some(2.0 / 3.0));
        assert_eq!(compute_score(f64::INFINITY, [2.0, 3.0, 4.0]), Some(0.5));
        assert_eq!(compute_score(1.0, [0.0, 0.0, 0.0]), None);
    }

    #[test]
    fn score_handles_extreme_values() {
        assert_eq!(compute_score(1e154, [2.0, 3.0, 4.0]), Some(0.5));
        assert_eq!(compute_score(1e-170, [0.0, 0.0, 4.0]), Some(0.0));
        assert_eq!(compute_score(0.0, [0.0, 0.0, 4.0]), None);
        assert_eq!(compute_score(1.0, [1.5e308; 3]), Some(1.0));
        assert_eq!(compute_score(0.5, [5e-324; 3]), Some(1.0));
        assert_eq!(compute_score(5e-324, [5e-324, 5e-324, 1e290]), Some(1.0));
        assert_eq!(Beta::new(1.35e154), Err(Error::BetaOverflow));
    }
}
