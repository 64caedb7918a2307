//! The distribution of a standardized sum of effects whose signs are independent coin flips.
//!
//! ```text
//! for each distinct magnitude, from the largest:
//!     if the exact distribution stays small: convolve it with that magnitude's binomial
//!     else: add the magnitude to a normal remainder
//! ```
//!
//! That is the limit of a permutation test with infinitely many resamples, so a p-value has no
//! sampling error and no lower limit. Cost: O(effects log effects).

use crate::error::Result;
use crate::kernel::sort;
use crate::memory;

const MAX_ATOM_COUNT: usize = 512;
/// `TailGrid` has the statistics from 0 to `GRID_LEN / GRID_STEPS_PER_UNIT`.
const GRID_LEN: usize = 512;
const GRID_STEPS_PER_UNIT: f64 = 64.0;
/// Sums that differ by less than this are equal but for rounding.
const TIE_TOLERANCE: f64 = 1e-6;

fn compute_normal_tail(statistic: f64) -> f64 {
    libm::erfc(statistic * std::f64::consts::FRAC_1_SQRT_2) / 2.0
}

pub(super) struct SignFlipDistribution {
    /// `(value, probability)`.
    atoms: Vec<(f64, f64)>,
    remainder_deviation: f64,
}

impl SignFlipDistribution {
    /// Takes `(effect, copies)` pairs.
    pub fn new(effects: &[(f64, f64)]) -> Result<Self> {
        let variance: f64 = effects.iter().map(|(effect, copies)| copies * effect * effect).sum();
        let standardize = |&(effect, copies): &(f64, f64)| (effect.abs() / variance.sqrt(), copies);
        let mut magnitudes = memory::collect(effects.iter().map(standardize))?;
        sort::sort_unstable(&mut magnitudes, &|a, b| b.0.total_cmp(&a.0))?;
        let (mut atoms, mut remainder_variance) = (vec![(0.0, 1.0)], 0.0);
        for equal_magnitudes in magnitudes.chunk_by(|a, b| a.0 == b.0) {
            let magnitude = equal_magnitudes[0].0;
            let copies: f64 = equal_magnitudes.iter().map(|&(_, copies)| copies).sum();
            if atoms.len() as f64 * (copies + 1.0) <= MAX_ATOM_COUNT as f64 {
                atoms = convolve_with_binomial(&atoms, magnitude, copies as i32);
            } else {
                remainder_variance += copies * magnitude * magnitude;
            }
        }
        Ok(Self { atoms, remainder_deviation: f64::sqrt(remainder_variance) })
    }

    /// Returns the probability that the remainder is at least `distance`.
    fn compute_remainder_tail(&self, distance: f64) -> f64 {
        match self.remainder_deviation {
            0.0 => f64::from(distance <= TIE_TOLERANCE),
            deviation => compute_normal_tail((distance - TIE_TOLERANCE) / deviation),
        }
    }

    /// Returns the probability of `statistic` or more.
    pub fn compute_tail(&self, statistic: f64) -> f64 {
        let tails = self.atoms.iter().map(|&(value, probability)| {
            probability * self.compute_remainder_tail(statistic - value)
        });
        tails.sum::<f64>().min(1.0)
    }
}

/// Returns `atoms` plus `trial_count` terms, each of which is `magnitude` with a random sign.
fn convolve_with_binomial(
    atoms: &[(f64, f64)],
    magnitude: f64,
    trial_count: i32,
) -> Vec<(f64, f64)> {
    let (mut result, mut probability) = (Vec::new(), 0.5f64.powi(trial_count));
    for success_count in 0..=trial_count {
        let offset = magnitude * f64::from(2 * success_count - trial_count);
        result.extend(atoms.iter().map(|atom| (atom.0 + offset, atom.1 * probability)));
        probability *= f64::from(trial_count - success_count) / f64::from(success_count + 1);
    }
    result
}

/// The sum of the upper tails of several distributions. It bounds the tail of their maximum,
/// however they depend on each other.
#[derive(Clone)]
pub struct TailGrid([f64; GRID_LEN]);

impl Default for TailGrid {
    fn default() -> Self {
        Self([0.0; GRID_LEN])
    }
}

impl TailGrid {
    pub(super) fn add_distribution(&mut self, distribution: &SignFlipDistribution) {
        // Index `GRID_LEN` is the statistic 0. An atom below the range moves up to its start.
        let mut probabilities = [0.0; 2 * GRID_LEN];
        for &(value, probability) in &distribution.atoms {
            let position = (value + TIE_TOLERANCE) * GRID_STEPS_PER_UNIT + GRID_LEN as f64;
            let is_exact = distribution.remainder_deviation == 0.0;
            let index = if is_exact { position.floor() } else { position.round() } as usize;
            probabilities[index.min(2 * GRID_LEN - 1)] += probability;
        }
        let remainder_tails: [f64; 3 * GRID_LEN] = std::array::from_fn(|index| {
            let distance = (index as f64 - GRID_LEN as f64) / GRID_STEPS_PER_UNIT;
            distribution.compute_remainder_tail(distance)
        });
        for (index, &probability) in probabilities.iter().enumerate().filter(|(_, p)| **p > 0.0) {
            let tails = &remainder_tails[2 * GRID_LEN - index..];
            self.0.iter_mut().zip(tails).for_each(|(sum, tail)| *sum += probability * tail);
        }
    }

    pub fn add_grid(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, tail)| *sum += tail);
    }

    /// Returns an upper bound on the probability that any distribution gives `statistic` or more.
    pub fn get_tail(&self, statistic: f64) -> f64 {
        let index = (statistic * GRID_STEPS_PER_UNIT) as usize;
        if statistic > 0.0 { self.0[index.min(GRID_LEN - 1)].min(1.0) } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compute_tail_equals_enumeration() {
        let effects = [0.5, -0.5, 0.5, 0.25, -0.125, 0.7, 0.7];
        let deviation = effects.iter().map(|effect| effect * effect).sum::<f64>().sqrt();
        let sums = (0..1 << effects.len()).map(|signs: usize| {
            let flip = |(bit, effect): (usize, &f64)| effect * [1.0, -1.0][signs >> bit & 1];
            effects.iter().enumerate().map(flip).sum::<f64>() / deviation
        });
        let distribution = SignFlipDistribution::new(&effects.map(|effect| (effect, 1.0))).unwrap();
        let mut grid = TailGrid::default();
        grid.add_distribution(&distribution);
        for statistic in sums.clone() {
            let expected =
                sums.clone().filter(|&sum| sum > statistic - 1e-9).count() as f64 / 128.0;
            assert!((distribution.compute_tail(statistic) - expected).abs() < 1e-12);
            assert!(grid.get_tail(statistic) >= expected - 1e-12);
        }
    }

    #[test]
    fn many_effects_have_a_normal_tail() {
        let distribution = SignFlipDistribution::new(&[(0.1, 1e6), (1.0, 3.0)]).unwrap();
        let mut grid = TailGrid::default();
        grid.add_distribution(&distribution);
        grid.add_distribution(&distribution);
        assert!((distribution.compute_tail(2.0) - 0.02275).abs() < 1e-5);
        assert!((grid.get_tail(2.0) - 0.0455).abs() < 5e-4);
    }
}
