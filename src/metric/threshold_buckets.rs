//! Branch and bound over a score histogram, which narrows the threshold search without sorting.
//!
//! ```text
//! count the rows into buckets by score
//! best = the highest F-beta of a threshold at a bucket boundary
//! for each bucket:
//!     bound = F-beta with all of its positives and none of its negatives
//!     mark the bucket if bound >= best
//! ```
//!
//! Only marked buckets can contain the optimum. Cost: O(rows + buckets) per pass, with at most
//! three passes.

use super::formula::Beta;
use crate::count::scores::{BinaryCounts, ScoreCounts, ScoreJob, ScoreSelection};
use crate::count::{ClassStats, Totals};
use crate::error::Result;
use crate::kernel::scores::{self, BucketScale};
use crate::memory;
use crate::threads::Threads;

/// Relative tolerance for comparing a bound with the best score; far larger than rounding error.
const BOUND_TOLERANCE: f64 = 1e-9;

pub struct Buckets {
    pub scale: BucketScale,
    /// For each bucket, the total counts of all higher buckets.
    pub above: Vec<BinaryCounts>,
    /// For each bucket, whether it can contain the optimum.
    pub marked: Vec<bool>,
    pub total: BinaryCounts,
    pub totals: Totals,
    /// The score range that spans the marked buckets.
    pub range: [f64; 2],
    /// The number of rows in the marked buckets.
    marked_row_count: u64,
}

/// Returns the stats of predicting `negatives` and `positives` as positive, out of `total`.
#[inline(always)]
pub fn compute_class_stats(
    [negatives, positives]: BinaryCounts,
    total: BinaryCounts,
) -> ClassStats {
    ClassStats {
        tp: positives.value(),
        predicted: (positives + negatives).value(),
        support: total[1].value(),
    }
}

impl Buckets {
    /// Returns `None` if any weight is negative, which invalidates the bounds.
    pub fn find_best_by_buckets(
        job: &ScoreJob,
        bucket_count: usize,
        beta: Beta,
        threads: Threads,
    ) -> Result<Option<Self>> {
        let (row_count, mut best) = (job.job.row_count(), None::<Self>);
        let mut range =
            if let [_, low, .., high, _] = *job.sample { [low, high] } else { [0.0, 1.0] };
        // Neither scale suits every score distribution, so try the other if too many rows are
        // marked.
        for is_linear in [true, false, true] {
            let scale = BucketScale::new(is_linear, range[0], range[1], bucket_count as u32);
            let counts = job.count(ScoreSelection::Buckets(scale, bucket_count), threads)?;
            if counts.any_negative_weight {
                return Ok(None);
            }
            let candidate = Self::mark_candidates(scale, bucket_count, &counts, beta)?;
            if best.as_ref().is_some_and(|best| {
                candidate.marked_row_count > best.marked_row_count - best.marked_row_count / 4
            }) {
                break;
            }
            range = candidate.range.map(|score| score.clamp(f64::MIN, f64::MAX));
            if best.insert(candidate).marked_row_count <= (row_count as u64 / 12).max(4096) {
                break;
            }
        }
        Ok(best)
    }

    fn mark_candidates(
        scale: BucketScale,
        bucket_count: usize,
        counts: &ScoreCounts,
        beta: Beta,
    ) -> Result<Self> {
        let mut above = memory::collect((0..bucket_count).map(|_| BinaryCounts::default()))?;
        let mut previous = BinaryCounts::default();
        let total = counts.accumulate(|index, cumulative| {
            above[counts.keys[index] as usize] = std::mem::replace(&mut previous, cumulative)
        });
        let score = |cumulative| beta.score(compute_class_stats(cumulative, total)).unwrap_or(0.0);
        let best_boundary_score =
            above.iter().fold(score(total), |best, &cumulative| best.max(score(cumulative)));
        let (mut marked, mut marked_row_count) =
            (memory::allocate_zeroed::<bool>(bucket_count)?, 0);
        for (index, &bucket) in counts.keys.iter().enumerate() {
            let ([negatives, positives], cumulative) =
                (counts.get_counts(index), above[bucket as usize]);
            if positives.value() > 0.0
                && score([cumulative[0], cumulative[1] + positives])
                    >= best_boundary_score * (1.0 - BOUND_TOLERANCE)
            {
                (marked[bucket as usize], marked_row_count) =
                    (true, marked_row_count + negatives.row_count + positives.row_count);
            }
        }
        let first = marked.iter().position(|&is_marked| is_marked).unwrap_or(0) as u32;
        let last = marked.iter().rposition(|&is_marked| is_marked).unwrap_or(0) as u32;
        let range = [find_lowest_score(scale, first), find_lowest_score(scale, last + 1)];
        Ok(Self {
            scale,
            above,
            marked,
            total,
            totals: counts.compute_validated_totals()?,
            range,
            marked_row_count,
        })
    }
}

/// Returns the lowest score in `bucket` or a higher one, or infinity if there is none.
fn find_lowest_score(scale: BucketScale, bucket: u32) -> f64 {
    let (mut low, mut high) =
        (scores::score_to_key(f64::NEG_INFINITY), scores::score_to_key(f64::INFINITY));
    while low < high {
        let middle = low + (high.abs_diff(low) / 2) as i64;
        if scale.find_bucket(scores::key_to_score(middle)) >= bucket {
            high = middle
        } else {
            low = middle + 1
        }
    }
    scores::key_to_score(low)
}
