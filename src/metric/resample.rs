//! Bootstrap and paired permutation test over resampling units.
//!
//! Each unit's multiplicity is an independent variate, so units can be sampled separately, unlike
//! in a multinomial bootstrap. It is Gamma(1) for the score of a single class, which gives the
//! Clopper-Pearson bounds for a proportion. It is Poisson(1) for a mean over classes, whose small
//! classes vary too little under gamma variates. A batch computes `LANES` resamples at once, one
//! per SIMD lane.
//!
//! ```text
//! for each batch of LANES resamples:
//!     for each distinct unit with multiplicity m:
//!         copies[lane] = Gamma(m) or Poisson(m), or Binomial(m, 1/2) for a permutation
//!         for each (slot, weight) of the unit: sums[slot][lane] += weight * copies[lane]
//!     score the sums of each lane
//! ```
//!
//! Cost: O(resamples * (unit contributions + classes)).

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rand_distr::Gamma;

use super::multiplicities::{LANES, Lanes, sample_binomial_half, sample_gamma, sample_poisson};
use super::resampling_units::ResamplingUnits;
use super::unseen_unit::{self, Increment};
use crate::count::ClassStats;
use crate::error::Result;
use crate::kernel::{get_level, run_at_level};
use crate::memory;
use crate::threads::{Threads, Work, Worker};

/// Shape of the gamma distribution for the size of the unseen unit in a Poisson bootstrap. With
/// 0.7, a sample without errors gets about the bound of the rule of three.
const POISSON_UNSEEN_UNIT_SHAPE: f64 = 0.7;

/// One model's scores in one resample: `[as drawn, with an unseen incorrect unit, with an unseen
/// correct unit]`.
pub type ResampleScores = [f64; 3];

/// Returns the bootstrap scores, ordered by resample and then by model.
pub fn draw_bootstrap(
    units: &ResamplingUnits,
    resamples: usize,
    seed: u64,
    threads: Threads,
) -> Result<Vec<ResampleScores>> {
    run_batches(units, resamples, seed, threads, |scorer, rng, out| {
        let targets = |model| [(model, false)];
        let unseen_unit_shape = if units.is_mean_over_classes() {
            accumulate_draws(scorer, rng, sample_poisson, targets);
            POISSON_UNSEEN_UNIT_SHAPE
        } else {
            accumulate_draws(scorer, rng, sample_gamma, targets);
            1.0
        };
        let size_distribution = Gamma::new(unseen_unit_shape, 1.0).expect("the shape is positive");
        for lane in 0..LANES {
            let size = rng.sample(size_distribution);
            for (index, model) in units.models.iter().enumerate() {
                scorer.collect_class_stats(index, lane, false)?;
                out.push([
                    scorer.compute_mean()?,
                    scorer.compute_mean_with_increments(&model.unseen_unit.incorrect, size)?,
                    scorer.compute_mean_with_increments(&model.unseen_unit.correct, size)?,
                ]);
            }
        }
        Ok(())
    })
}

/// Returns the score difference (second model minus first) of each permutation, and the observed
/// difference. A permutation swaps each unit's two predictions with probability 1/2.
pub fn draw_permutations(
    units: &ResamplingUnits,
    resamples: usize,
    seed: u64,
    threads: Threads,
) -> Result<(Vec<f64>, f64)> {
    let push_differences = |scorer: &mut Scorer, out: &mut Vec<f64>| {
        (0..LANES).try_for_each(|lane| {
            let [a, b] = [0, 1].map(|model| {
                scorer.collect_class_stats(model, lane, true).and_then(|()| scorer.compute_mean())
            });
            out.push(b? - a?);
            Ok(())
        })
    };
    let swap_targets = |model: usize| [(model, true), (1 - model, false)];
    let observed = run_batches(units, 1, seed, Threads(1), |scorer, rng, out| {
        accumulate_draws(scorer, rng, |_, _| [0.0; LANES], swap_targets);
        push_differences(scorer, out)
    })?;
    let permuted = run_batches(units, resamples, !seed, threads, |scorer, rng, out| {
        accumulate_draws(scorer, rng, sample_binomial_half, swap_targets);
        push_differences(scorer, out)
    });
    Ok((permuted?, observed[0]))
}

/// Fills `scorer.sums`. `targets(model)` lists the `(target, is_complement)` pairs that the model's
/// units are added to. A unit is added `draw(multiplicity)` times, or with `is_complement` the
/// remainder of its multiplicity.
#[inline(always)]
fn accumulate_draws<const N: usize>(
    scorer: &mut Scorer,
    rng: &mut Generator,
    draw: impl Fn(&mut Generator, f64) -> Lanes,
    targets: impl Fn(usize) -> [(usize, bool); N],
) {
    let (units, sums) = (scorer.units, &mut scorer.sums[..]);
    sums.fill([0.0; LANES]);
    run_at_level(
        get_level(),
        #[inline(always)]
        move || {
            for (unit, &multiplicity) in units.multiplicities.iter().enumerate() {
                let drawn = draw(rng, multiplicity);
                for (index, model) in units.models.iter().enumerate() {
                    for (target, is_complement) in targets(index) {
                        let sums = &mut sums[3 * units.class_count * target..];
                        let copies = if is_complement {
                            drawn.map(|count| multiplicity - count)
                        } else {
                            drawn
                        };
                        for &(slot, weight) in model.get_contributions(unit) {
                            let sum = &mut sums[slot as usize];
                            *sum = std::array::from_fn(|lane| sum[lane] + weight * copies[lane]);
                        }
                    }
                }
            }
        },
    );
}

struct Scorer<'a> {
    units: &'a ResamplingUnits,
    /// Indexed by model, then by slot.
    sums: Vec<Lanes>,
    class_stats: Vec<(usize, ClassStats)>,
    scores: Vec<f64>,
}

impl Scorer<'_> {
    /// Fills `class_stats` from one `lane` of `model`, omitting classes that are absent from the
    /// resample. `is_permuted` means that the sums contain units of both models.
    fn collect_class_stats(&mut self, model: usize, lane: usize, is_permuted: bool) -> Result<()> {
        let ResamplingUnits { models, class_count, .. } = self.units;
        let is_empty_class = |class: usize| {
            if is_permuted {
                models.iter().any(|model| model.is_empty_class[class])
            } else {
                models[model].is_empty_class[class]
            }
        };
        self.class_stats.clear();
        self.class_stats.try_reserve(*class_count)?;
        for (class, sums) in self.sums[3 * class_count * model..][..3 * class_count]
            .as_chunks::<3>()
            .0
            .iter()
            .enumerate()
        {
            let sums = [sums[0][lane], sums[1][lane], sums[2][lane]];
            if sums[0] != 0.0 || sums[1] != 0.0 || sums[2] != 0.0 || is_empty_class(class) {
                self.class_stats.push((class, ClassStats::from_sums(sums)));
            }
        }
        Ok(())
    }

    fn compute_mean(&mut self) -> Result<f64> {
        if self.class_stats.is_empty() {
            return Ok(f64::NAN);
        }
        Ok(self.units.scoring.compute_mean(self.class_stats.iter().copied(), &mut self.scores)?.0)
    }

    /// Returns the mean with `size` times `increments` added, and leaves `class_stats` unchanged.
    /// An increment of a class that is absent from the resample is omitted.
    fn compute_mean_with_increments(&mut self, increments: &[Increment], size: f64) -> Result<f64> {
        let Some((&(class, increment), remaining)) = increments.split_first() else {
            return self.compute_mean();
        };
        let Ok(index) = self.class_stats.binary_search_by_key(&class, |entry| entry.0) else {
            return self.compute_mean_with_increments(remaining, size);
        };
        let original = self.class_stats[index].1;
        self.class_stats[index].1 = unseen_unit::add_increment(original, increment, size);
        let mean = self.compute_mean_with_increments(remaining, size);
        self.class_stats[index].1 = original;
        mean
    }
}

/// Calls `run_batch`, which appends the results of `LANES` resamples, until there are `resamples`
/// results per model.
fn run_batches<T: Send>(
    units: &ResamplingUnits,
    resamples: usize,
    seed: u64,
    threads: Threads,
    run_batch: impl Fn(&mut Scorer, &mut Generator, &mut Vec<T>) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    struct BatchWorker<'a, T, F>(Scorer<'a>, &'a F, u64, Vec<T>);
    impl<T: Send, F: Fn(&mut Scorer, &mut Generator, &mut Vec<T>) -> Result<()>> Worker
        for BatchWorker<'_, T, F>
    {
        type Output = Vec<T>;

        fn process(&mut self, mut batches: Range<usize>) -> Result<()> {
            let Self(scorer, run_batch, seed, out) = self;
            out.try_reserve(2 * LANES * batches.len())?;
            // One generator per batch makes the result independent of the thread count.
            batches.try_for_each(|index| {
                run_batch(
                    scorer,
                    &mut Generator::seed_from_u64(seed.wrapping_add(index as u64)),
                    out,
                )
            })
        }

        fn finish(self) -> Result<Vec<T>> {
            Ok(self.3)
        }
    }
    // Fail early if the result for `resamples` does not fit in memory.
    drop(memory::allocate_with_capacity::<T>(resamples.saturating_mul(units.models.len()))?);
    let contribution_count: usize =
        units.models.iter().map(|model| model.contributions.len()).sum();
    let batch_count = resamples.div_ceil(LANES);
    let cost =
        2048 + 64 * units.multiplicities.len() + 4 * contribution_count + 256 * units.class_count;
    let make_worker = || {
        let sums = memory::allocate_zeroed(3 * units.class_count * units.models.len())?;
        Ok(BatchWorker(
            Scorer { units, sums, class_stats: Vec::new(), scores: Vec::new() },
            &run_batch,
            seed,
            Vec::new(),
        ))
    };
    let mut results = threads.fold(
        Work::new(batch_count, cost, true),
        make_worker,
        |mut results, mut shard_results| {
            results.try_reserve(shard_results.len())?;
            results.append(&mut shard_results);
            Ok(results)
        },
    )?;
    results.truncate(results.len() / (batch_count * LANES) * resamples);
    Ok(results)
}
