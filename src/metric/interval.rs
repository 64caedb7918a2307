//! Bias-corrected percentile bootstrap intervals, and p-values for comparing two models.
//!
//! ```text
//! bias = mean(draws) - estimate for a mean over classes, else 0
//! for each draw:
//!     factor = sqrt((df + 2) / chi_squared(df)) if there are few clusters, else 1
//!     shift = (factor - 1) * (draw - bias - estimate) - bias
//!     low  = pessimistic draw + shift - max(bias, 0)
//!     high = optimistic draw + shift - min(bias, 0)
//! interval = [lower quantile of low, upper quantile of high]
//! ```
//!
//! A mean over small classes is biased, and a resample repeats that bias, so uncorrected
//! percentiles would double it. The interval therefore spans the corrections by once and by twice
//! the bias. A pessimistic draw includes an unseen incorrect unit, and an optimistic draw an unseen
//! correct unit. `factor` gives the draws the tails of Student's t, and restores the variance
//! that resamples of `df + 1` clusters lack.
//!
//! If some scored classes have no support, a second interval is computed over the other classes,
//! and the result is the hull of the two.
//!
//! Cost: O(resamples), in addition to the resampling.

use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rand_distr::ChiSquared;

use super::resample::{self, ResampleScores};
use super::resampling_units::ResamplingUnits;
use super::support::Resampling;
use crate::error::Result;
use crate::memory;
use crate::threads::Threads;

#[derive(Clone, Copy)]
pub struct BootstrapOptions {
    pub confidence: f64,
    pub resamples: usize,
    pub seed: u64,
}

/// Returns the bounds of one model's `score`.
pub fn compute_interval(
    resampling: &Resampling,
    score: f64,
    options: BootstrapOptions,
    threads: Threads,
) -> Result<[f64; 2]> {
    let Resampling { units, .. } = resampling;
    if units.class_count == 0 || score.is_nan() {
        return Ok([f64::NAN; 2]);
    }
    let mut bounds = [score; 2];
    for ModelDraws { draws, score } in draw_model_scores(resampling, score, options, threads)? {
        let mut corrected = CorrectedDraws::new(&draws, score, &[units], options.seed)?;
        bounds = compute_hull(bounds, corrected.compute_bounds(score, 0.0, options.confidence));
    }
    Ok(bounds)
}

/// Returns the bounds of the `difference` between two models that were scored on the same units,
/// and its permutation p-value.
pub fn compare_paired(
    Resampling { units, supported }: &Resampling,
    difference: f64,
    options: BootstrapOptions,
    threads: Threads,
) -> Result<[f64; 3]> {
    if units.class_count == 0 || difference.is_nan() {
        return Ok([f64::NAN; 3]);
    }
    let BootstrapOptions { confidence, resamples, seed } = options;
    let compute_bounds = |units: &ResamplingUnits, difference: f64| -> Result<[f64; 2]> {
        let draws = resample::draw_bootstrap(units, resamples, seed, threads)?;
        let draws =
            memory::collect(draws.as_chunks().0.iter().map(|&[a, b]| subtract_scores(b, a)))?;
        let mut corrected = CorrectedDraws::new(&draws, difference, &[units], seed)?;
        Ok(corrected.compute_bounds(difference, -1.0, confidence))
    };
    let mut bounds = compute_bounds(units, difference)?;
    if let Some(supported) = supported {
        let supported_bounds = match &supported.units {
            Some(units) => compute_bounds(units, supported.scores[1] - supported.scores[0])?,
            None => [0.0; 2],
        };
        // On the classes without support, the models differ as on the others, or not at all. That
        // difference cannot exceed what either model may score on them.
        let [max_a, max_b] = [0, 1]
            .map(|model| supported.unsupported_bounds[model].get_bound((1.0 - confidence) / 2.0));
        let diluted_bounds = supported_bounds.map(|bound| bound * supported.weight_fraction);
        let extrapolated_bounds = [0, 1].map(|side| {
            let unsupported_difference = supported_bounds[side] - diluted_bounds[side];
            diluted_bounds[side] + unsupported_difference.max(-max_a).min(max_b)
        });
        bounds = compute_hull(bounds, compute_hull(extrapolated_bounds, diluted_bounds));
    }
    let (permuted_differences, observed) =
        resample::draw_permutations(units, resamples, seed, threads)?;
    // The observed difference counts as one permutation, so the p-value is never 0. A NaN
    // difference counts as at least as extreme.
    let less_extreme_count = permuted_differences
        .iter()
        .filter(|permuted| permuted.abs() < observed.abs() * (1.0 - 1e-9) - 1e-15)
        .count();
    Ok([bounds[0], bounds[1], (1 + resamples - less_extreme_count) as f64 / (1 + resamples) as f64])
}

/// Same as `compare_paired`, for two models with these `scores` on different rows. The p-value is
/// the least `1 - confidence` at which the interval excludes 0.
pub fn compare_unpaired(
    [a, b]: [&Resampling; 2],
    scores: [f64; 2],
    options: BootstrapOptions,
    threads: Threads,
) -> Result<[f64; 3]> {
    let difference = scores[1] - scores[0];
    if a.units.class_count == 0 || b.units.class_count == 0 || difference.is_nan() {
        return Ok([f64::NAN; 3]);
    }
    let draws_a = draw_model_scores(a, scores[0], options, threads)?;
    let draws_b = draw_model_scores(
        b,
        scores[1],
        BootstrapOptions { seed: !options.seed, ..options },
        threads,
    )?;
    let units = [&a.units, &b.units];
    let (mut bounds, mut p_value) = ([difference; 2], 0f64);
    for variant in 0..draws_a.len().max(draws_b.len()) {
        let [a, b] = [&draws_a, &draws_b].map(|draws| &draws[variant.min(draws.len() - 1)]);
        let draws =
            memory::collect(b.draws.iter().zip(&a.draws).map(|(&b, &a)| subtract_scores(b, a)))?;
        let estimate = b.score - a.score;
        let mut corrected = CorrectedDraws::new(&draws, estimate, &units, options.seed)?;
        bounds = compute_hull(bounds, corrected.compute_bounds(estimate, -1.0, options.confidence));
        let tail = &corrected.0[usize::from(difference < 0.0)];
        let crossing_count = tail.iter().filter(|&&draw| draw * difference <= 0.0).count();
        p_value = p_value.max(2.0 * (1 + crossing_count) as f64 / (1 + tail.len()) as f64);
    }
    Ok([bounds[0], bounds[1], p_value.min(1.0)])
}

/// One model's bootstrap draws, and the score that they vary around.
struct ModelDraws {
    draws: Vec<ResampleScores>,
    score: f64,
}

/// Returns the draws over all scored classes. If some have no support, it also returns draws in
/// which those classes score 0 for the low bound, and a draw from their upper confidence
/// distribution for the high bound.
fn draw_model_scores(
    Resampling { units, supported }: &Resampling,
    score: f64,
    BootstrapOptions { resamples, seed, .. }: BootstrapOptions,
    threads: Threads,
) -> Result<Vec<ModelDraws>> {
    let draws = resample::draw_bootstrap(units, resamples, seed, threads)?;
    let mut variants = vec![ModelDraws { draws, score }];
    if let Some(supported) = supported {
        let (mut draws, score) = match &supported.units {
            Some(units) => {
                (resample::draw_bootstrap(units, resamples, seed, threads)?, supported.scores[0])
            }
            None => (memory::allocate_zeroed(resamples)?, 0.0),
        };
        let mut rng = Generator::seed_from_u64(seed.rotate_left(16));
        for draw in &mut draws {
            *draw = draw.map(|score| score * supported.weight_fraction);
            draw[2] += supported.unsupported_bounds[0].get_bound(rng.random());
        }
        variants.push(ModelDraws { draws, score: score * supported.weight_fraction });
    }
    Ok(variants)
}

/// Returns the smallest interval that contains both intervals. A NaN bound is ignored.
fn compute_hull(left: [f64; 2], right: [f64; 2]) -> [f64; 2] {
    [left[0].min(right[0]), left[1].max(right[1])]
}

/// Returns `b - a`. The difference is lowest if the unseen unit is correct for `a` and incorrect
/// for `b`, and highest in the opposite case.
fn subtract_scores(b: ResampleScores, a: ResampleScores) -> ResampleScores {
    [b[0] - a[0], b[1] - a[2], b[2] - a[1]]
}

/// Bias-corrected draws: `[for the low bound, for the high bound]`.
struct CorrectedDraws([Vec<f64>; 2]);

impl CorrectedDraws {
    /// `samples` has the units of each independent sample that `draws` are computed from.
    fn new(
        draws: &[ResampleScores],
        estimate: f64,
        samples: &[&ResamplingUnits],
        seed: u64,
    ) -> Result<Self> {
        let defined_draws = || draws.iter().map(|draw| draw[0]).filter(|draw| !draw.is_nan());
        let bias = if samples.iter().any(|units| units.is_mean_over_classes()) {
            defined_draws().map(|draw| draw - estimate).sum::<f64>()
                / defined_draws().count().max(1) as f64
        } else {
            0.0
        };
        let t_scaling = samples
            .iter()
            .filter_map(|units| units.degrees_of_freedom)
            .reduce(f64::min)
            .filter(|&degrees| degrees < 300.0)
            .and_then(|degrees| Some((degrees, ChiSquared::new(degrees).ok()?)));
        let mut rng = Generator::seed_from_u64(seed.rotate_left(32));
        let mut tails = [
            memory::allocate_with_capacity(draws.len())?,
            memory::allocate_with_capacity(draws.len())?,
        ];
        for draw in draws {
            let shift = t_scaling.map_or(0.0, |(degrees, chi_squared)| {
                let factor = ((degrees + 2.0) / rng.sample(chi_squared)).sqrt();
                (factor - 1.0) * (draw[0] - bias - estimate)
            }) - bias;
            for (tail_draws, (score, extra_bias)) in
                tails.iter_mut().zip([(draw[1], bias.max(0.0)), (draw[2], bias.min(0.0))])
            {
                tail_draws.extend(Some(score + shift - extra_bias).filter(|value| !value.is_nan()));
            }
        }
        Ok(Self(tails))
    }

    /// Returns the percentile bounds, clamped to `minimum..=1` and then extended to contain
    /// `estimate`.
    fn compute_bounds(&mut self, estimate: f64, minimum: f64, confidence: f64) -> [f64; 2] {
        let [lows, highs] = &mut self.0;
        if estimate.is_nan() || lows.is_empty() || highs.is_empty() {
            return [f64::NAN; 2];
        }
        let tail_index =
            |draws: &[f64]| ((1.0 - confidence) / 2.0 * (draws.len() - 1) as f64) as usize;
        let indices = [tail_index(lows), tail_index(highs)];
        let low = *lows.select_nth_unstable_by(indices[0], f64::total_cmp).1;
        let high = *highs.select_nth_unstable_by(indices[1], |a, b| b.total_cmp(a)).1;
        [low.max(minimum).min(estimate), high.min(1.0).max(estimate)]
    }
}
