//! Bucketing of real-valued scores, for histogram-based threshold search.
//!
//! ```text
//! for each row: out[row] = counter index of (bucket of score, class)
//! ```
//!
//! Cost: O(n), in one branch-free vectorised pass.

use fearless_simd::Level;

use super::Code;
use super::number::ROUNDING_BIAS;
use super::table_shape::TableShape;

pub const NEGATIVE: u8 = 0;
pub const POSITIVE: u8 = 1;
pub const DROPPED: u8 = 2;

/// Writes `NEGATIVE`, `POSITIVE` or `DROPPED` for each code. Returns the minimum and maximum code
/// of the negative rows, or `None` if there are none.
pub fn classify<C: Code>(
    cpu: Level,
    codes: &[C],
    positive_code: C,
    ignored_code: C,
    out: &mut [u8],
) -> Option<[C; 2]> {
    vectorize!(cpu, {
        let (mut min_code, mut max_code) = (C::MISSING, C::NO_CODE);
        for (class, &code) in out.iter_mut().zip(codes) {
            let is_dropped = (code == ignored_code) | (code == C::MISSING);
            *class = if is_dropped { DROPPED } else { u8::from(code == positive_code) };
            // Uses bit masks, because a conditional inside a reduction does not vectorise.
            let negative_mask = C::truncate(u64::from(*class == NEGATIVE).wrapping_neg());
            min_code = min_code.min(code | !negative_mask);
            max_code = max_code.max(code & negative_mask);
        }
        (min_code <= max_code).then_some([min_code, max_code])
    })
}

/// Returns an integer key with the same order as `score`. `0.0` and `-0.0` have the same key.
#[inline(always)]
pub fn score_to_key(score: f64) -> i64 {
    flip_negative_bits((score + 0.0).to_bits() as i64)
}

pub fn key_to_score(key: i64) -> f64 {
    f64::from_bits(flip_negative_bits(key) as u64)
}

#[inline(always)]
fn flip_negative_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// A non-decreasing map from scores to the buckets `0..=last_bucket`.
#[derive(Clone, Copy, Debug)]
pub enum BucketScale {
    /// Buckets of equal width.
    Linear { low: f64, factor: f64, last_bucket: u32 },
    /// Buckets that span equally many representable floats, and so are narrower near zero.
    ByKey { low: i64, shift: u32, last_bucket: u32 },
}

impl BucketScale {
    /// Returns a scale of `bucket_count` buckets. All but the two outermost cover the finite range
    /// `low..=high`. The scale is `Linear` if `prefer_linear` and its parameters are representable.
    pub fn new(prefer_linear: bool, low: f64, high: f64, bucket_count: u32) -> Self {
        let (last_bucket, inner_bucket_count) = (bucket_count - 1, f64::from(bucket_count - 4));
        let factor = inner_bucket_count / (high - low);
        if prefer_linear && factor.is_normal() && (low - 1.0 / factor).is_finite() {
            return Self::Linear { low: low - 1.0 / factor, factor, last_bucket };
        }
        let keys_per_bucket =
            score_to_key(high).abs_diff(score_to_key(low)) / inner_bucket_count as u64 + 1;
        let shift = keys_per_bucket.next_power_of_two().trailing_zeros();
        Self::ByKey { low: score_to_key(low).saturating_sub(1 << shift), shift, last_bucket }
    }

    #[inline(always)]
    pub fn find_bucket(self, score: f64) -> u32 {
        match self {
            Self::Linear { low, factor, last_bucket } => {
                (((score - low) * factor).clamp(0.0, last_bucket.into()) + ROUNDING_BIAS).to_bits()
                    as u32
            }
            Self::ByKey { low, shift, last_bucket } => {
                (score_to_key(score).max(low).wrapping_sub(low) as u64 >> shift)
                    .min(last_bucket.into()) as u32
            }
        }
    }
}

/// Writes each row's counter index in a `table` that has one slot per bucket and class.
pub fn compute_bucket_indices(
    cpu: Level,
    scale: BucketScale,
    table: TableShape,
    scores: &[f64],
    classes: &[u8],
    out: &mut [u32],
) {
    let len = out.len();
    let (scores, classes) = (&scores[..len], &classes[..len]);
    vectorize!(
        cpu,
        for row in 0..len {
            out[row] = table.compute_counter_index(
                scale.find_bucket(scores[row]),
                classes[row].into(),
                row,
            );
        }
    );
}

/// Writes 1 for each row that is not dropped and has a score in `low..=high`, else 0.
pub fn mark_within(
    cpu: Level,
    scores: &[f64],
    classes: &[u8],
    [low, high]: [f64; 2],
    out: &mut [u32],
) {
    vectorize!(
        cpu,
        for ((flag, &score), &class) in out.iter_mut().zip(scores).zip(classes) {
            *flag = u32::from((low <= score) & (score <= high) & (class != DROPPED));
        }
    );
}
