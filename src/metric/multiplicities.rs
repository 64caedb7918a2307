//! The random number of copies of a resampling unit, for `LANES` resamples at once.

use std::sync::LazyLock;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand_distr::{Binomial, Distribution, Gamma, Poisson, StandardNormal};

pub const LANES: usize = 16;
pub type Lanes = [f64; LANES];
/// Above this count, variates use the normal approximation.
const NORMAL_APPROXIMATION_THRESHOLD: f64 = 1e6;

/// The quantiles of a distribution with mean and variance 1, indexed by 12 random bits.
type QuantileTable = [f32; 4096];

fn tabulate_quantiles(mut compute_quantile: impl FnMut(f64) -> f64) -> QuantileTable {
    std::array::from_fn(|bits| compute_quantile((bits as f64 + 0.5) / 4096.0) as f32)
}

static POISSON_TABLE: LazyLock<QuantileTable> = LazyLock::new(|| {
    let (mut count, mut probability, mut cumulative) = (0.0, (-1f64).exp(), (-1f64).exp());
    tabulate_quantiles(|level| {
        while level > cumulative {
            (count, probability) = (count + 1.0, probability / (count + 1.0));
            cumulative += probability;
        }
        count
    })
});

static EXPONENTIAL_TABLE: LazyLock<QuantileTable> =
    LazyLock::new(|| tabulate_quantiles(|level| -level.ln()));

#[inline(always)]
pub fn sample_poisson(rng: &mut Generator, mean: f64) -> Lanes {
    sample_sum(rng, mean, &POISSON_TABLE, || Poisson::new(mean).expect("the mean is positive"))
}

#[inline(always)]
pub fn sample_gamma(rng: &mut Generator, shape: f64) -> Lanes {
    let make_gamma = || Gamma::new(shape, 1.0).expect("the shape is positive");
    sample_sum(rng, shape, &EXPONENTIAL_TABLE, make_gamma)
}

/// Returns sums of `term_count` variates of `table`. `make_distribution` returns the distribution
/// of such a sum, which is faster to sample if there are many terms.
#[inline(always)]
fn sample_sum<D: Distribution<f64>>(
    rng: &mut Generator,
    term_count: f64,
    table: &QuantileTable,
    make_distribution: impl FnOnce() -> D,
) -> Lanes {
    if term_count > NORMAL_APPROXIMATION_THRESHOLD {
        let deviation = term_count.sqrt();
        return std::array::from_fn(|_| {
            term_count + deviation * rng.sample::<f64, _>(StandardNormal)
        });
    } else if term_count > 40.0 {
        let distribution = make_distribution();
        return std::array::from_fn(|_| distribution.sample(rng));
    }
    let mut sums = [0f32; LANES];
    for _ in 0..term_count as usize {
        for lane_group in sums.as_chunks_mut::<4>().0 {
            let bits: u64 = rng.random();
            (0..4)
                .for_each(|lane| lane_group[lane] += table[(bits >> (16 * lane)) as usize % 4096]);
        }
    }
    sums.map(f64::from)
}

#[inline(always)]
pub fn sample_binomial_half(rng: &mut Generator, trial_count: f64) -> Lanes {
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
