//! Poisson bootstrap and paired permutation test over resampling units.
//!
//! Each unit's multiplicity is an independent Poisson(1) variate, so units can be sampled
//! separately, unlike in a multinomial bootstrap. A batch computes `LANES` resamples at once, one
//! per SIMD lane.
//!
//! ```text
//! for each batch of LANES resamples:
//!     for each distinct unit with multiplicity m:
//!         copies[lane] = Poisson(m), or Binomial(m, 1/2) for a permutation
//!         for each (slot, weight) of the unit: sums[slot][lane] += weight * copies[lane]
//!     score the sums of each lane
//! ```
//!
//! Cost: O(resamples * (unit contributions + classes)).

use std::ops::Range;
use std::sync::LazyLock;

use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Gamma, Poisson, StandardNormal};

use super::average::Measures;
use super::formula::Measure;
use super::resampling_units::{ModelUnits, ResamplingUnits};
use crate::count::ClassStats;
use crate::error::Result;
use crate::kernel::{get_level, run_at_level};
use crate::memory;
use crate::threads::{Threads, Work, Worker};

const LANES: usize = 16;
type Lanes = [f64; LANES];
/// Shape of the gamma distribution for the size of the unseen unit, which represents outcomes
/// absent from the sample. With 0.7, a sample without errors gets about the bound of the rule of
/// three.
const UNSEEN_UNIT_SHAPE: f64 = 0.7;
/// Above this count, Poisson and binomial variates use the normal approximation.
const NORMAL_APPROXIMATION_THRESHOLD: f64 = 1e6;

/// Inverse CDF of Poisson(1), indexed by 12 random bits.
static POISSON_TABLE: LazyLock<[u8; 4096]> = LazyLock::new(|| {
    let (mut count, mut probability, mut cumulative) = (0, (-1f64).exp(), (-1f64).exp());
    std::array::from_fn(|bits| {
        while (bits as f64 + 0.5) / 4096.0 > cumulative {
            (count, probability) = (count + 1, probability / f64::from(count + 1));
            cumulative += probability;
        }
        count
    })
});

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
        accumulate_draws(scorer, rng, sample_poisson, |model| [(model, false)]);
        let unseen_size_distribution =
            Gamma::new(UNSEEN_UNIT_SHAPE, 1.0).expect("the shape is positive");
        for lane in 0..LANES {
            let (size, class_fractions) =
                (rng.sample(unseen_size_distribution), [rng.random(), rng.random()]);
            (0..units.models.len()).try_for_each(|model| {
                scorer
                    .score_with_unseen_unit(model, lane, size, class_fractions)
                    .map(|draw| out.push(draw))
            })?;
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

#[inline(always)]
fn sample_poisson(rng: &mut Generator, mean: f64) -> Lanes {
    if mean > NORMAL_APPROXIMATION_THRESHOLD {
        return std::array::from_fn(|_| mean + mean.sqrt() * rng.sample::<f64, _>(StandardNormal));
    } else if mean > 40.0 {
        let poisson = Poisson::new(mean).expect("the mean is positive");
        return std::array::from_fn(|_| rng.sample(poisson));
    }
    let (table, mut counts) = (&*POISSON_TABLE, [0u32; LANES]);
    for _ in 0..mean as usize {
        for lane_group in counts.as_chunks_mut::<4>().0 {
            let bits: u64 = rng.random();
            (0..4).for_each(|lane| {
                lane_group[lane] += u32::from(table[(bits >> (16 * lane)) as usize % 4096])
            });
        }
    }
    counts.map(f64::from)
}

#[inline(always)]
fn sample_binomial_half(rng: &mut Generator, trial_count: f64) -> Lanes {
    if trial_count == 1.0 {
        let bits: u32 = rng.random();
        return std::array::from_fn(|lane| f64::from(bits >> lane & 1));
    }
    std::array::from_fn(|_| match trial_count {
        ..64.0 => (rng.random::<u64>() % (1 << trial_count as u32)).count_ones().into(),
        ..NORMAL_APPROXIMATION_THRESHOLD => rng
            .sample(Binomial::new(trial_count as u64, 0.5).expect("0.5 is a valid probability"))
            as f64,
        _ => (trial_count + trial_count.sqrt() * rng.sample::<f64, _>(StandardNormal)) / 2.0,
    })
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
        self.class_stats.try_reserve(*class_count + 1)?;
        for (class, sums) in self.sums[3 * class_count * model..][..3 * class_count]
            .as_chunks::<3>()
            .0
            .iter()
            .enumerate()
        {
            let (tp, fn_, fp) = (sums[0][lane], sums[1][lane], sums[2][lane]);
            if tp != 0.0 || fn_ != 0.0 || fp != 0.0 || is_empty_class(class) {
                self.class_stats
                    .push((class, ClassStats { tp, predicted: tp + fp, support: tp + fn_ }));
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

    /// Returns the `ResampleScores` of one `lane`. The unseen unit is scaled by `size` and added to
    /// the two classes selected by `class_fractions`, which are uniform in `0..1`.
    fn score_with_unseen_unit(
        &mut self,
        model: usize,
        lane: usize,
        size: f64,
        class_fractions: [f64; 2],
    ) -> Result<ResampleScores> {
        self.collect_class_stats(model, lane, false)?;
        let (units, drawn_score) = (self.units, self.compute_mean()?);
        let ModelUnits { unseen_masses, .. } = units.models[model];
        if self.class_stats.is_empty() {
            self.class_stats.push((0, ClassStats::default()));
        }
        // Skip classes without rows, so that they keep the `zero_division` value.
        let len = self.class_stats.len();
        let has_rows = |&index: &usize| self.class_stats[index].1 != ClassStats::default();
        let [first, second] = class_fractions
            .map(|fraction| (fraction * len as f64) as usize)
            .map(|start| (start..len).chain(0..start).find(has_rows).unwrap_or(start));
        let [incorrect, correct] = unseen_masses.map(|mass| mass * size);
        let (class, original) = self.class_stats[first];
        self.class_stats[first].1 = ClassStats {
            tp: original.tp + correct,
            predicted: original.predicted + correct,
            support: original.support + correct,
        };
        let optimistic_score = self.compute_mean()?;
        self.class_stats[first].1 = original;
        // If an error is either a false positive or a false negative, use the one that beta
        // penalizes more.
        let measure = match &units.scoring.measures {
            Measures::All(measure) => measure,
            Measures::Each(measures) => &measures[class],
        };
        let penalizes_fp = matches!(measure, Measure::F(beta) if beta.value() < 1.0);
        self.class_stats[first].1.support +=
            if units.error_is_fn_and_fp || !penalizes_fp { incorrect } else { 0.0 };
        self.class_stats[second].1.predicted +=
            if units.error_is_fn_and_fp || penalizes_fp { incorrect } else { 0.0 };
        Ok([drawn_score, self.compute_mean()?, optimistic_score])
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
