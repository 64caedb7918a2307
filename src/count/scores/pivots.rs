//! Counting rows against the sorted scores of the positive rows, the pivots. The areas under the
//! ROC and precision-recall curves do not depend on the order of the negative rows between two
//! pivots, so those rows need not be sorted.
//!
//! ```text
//! for each row:
//!     rank = the index of the first pivot at or above its score, searched from its bucket's start
//!     count it at that pivot, or in the gap below it
//! ```
//!
//! A row costs O(1) if its bucket has few pivots, and O(log pivots) otherwise.

use super::counts::ScoreCounts;
use crate::count::accumulator::{Accumulator, Codes, WeightedBlock};
use crate::count::merge::Merge;
use crate::count::weighted_count::WeightedCount;
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::kernel::prefetch::prefetch_element;
use crate::kernel::scores::{self, BucketScale};
use crate::memory;
use crate::source::Block;
use crate::strategy::{CodePath, Trace};

/// This many pivots are compared without a branch before a binary search starts.
const SCANNED_PIVOTS: usize = 4;
/// Each step of the search runs over a tile of rows, so that their cache misses overlap.
const TILE_ROWS: usize = 128;

pub struct Pivots {
    /// The ascending keys, from -inf to inf, then `SCANNED_PIVOTS` times a higher key.
    keys: Vec<i64>,
    scale: BucketScale,
    /// For each bucket of `scale`, and for the end, the number of pivots in lower buckets.
    bucket_starts: Vec<u32>,
}

impl Pivots {
    /// Indexes the scores of `counts`, for searches like those of the sorted `sample`.
    pub fn new(counts: &ScoreCounts, sample: &[f64]) -> Result<Self> {
        let [lowest, highest] = [f64::NEG_INFINITY, f64::INFINITY].map(scores::score_to_key);
        let finite_keys = counts.keys.strip_prefix(&[lowest]).unwrap_or(&counts.keys);
        let finite_keys = finite_keys.strip_suffix(&[highest]).unwrap_or(finite_keys);
        let mut keys = memory::allocate_with_capacity(finite_keys.len() + 2 + SCANNED_PIVOTS)?;
        [&[lowest], finite_keys, &[highest]].iter().for_each(|part| keys.extend_from_slice(part));

        let bucket_count = finite_keys.len().clamp(8, 1 << 24);
        let [low, high] = [finite_keys.first(), finite_keys.last()]
            .map(|key| key.map_or(0.0, |&key| scores::key_to_score(key)));
        let find_bucket =
            |scale: BucketScale, key: i64| scale.find_bucket(scores::key_to_score(key));
        let estimate_search_cost = |&scale: &BucketScale| -> u32 {
            let count_below =
                |bucket| keys.partition_point(|&key| find_bucket(scale, key) < bucket);
            let buckets = sample.iter().step_by(32).map(|&score| scale.find_bucket(score));
            buckets.map(|bucket| (1 + count_below(bucket + 1) - count_below(bucket)).ilog2()).sum()
        };
        let [linear, by_key] = [true, false]
            .map(|is_linear| BucketScale::new(is_linear, low, high, bucket_count as u32));
        let scale = std::cmp::min_by_key(linear, by_key, estimate_search_cost);

        let mut bucket_starts = memory::allocate_zeroed::<u32>(bucket_count + 1)?;
        keys.iter().for_each(|&key| bucket_starts[find_bucket(scale, key) as usize] += 1);
        bucket_starts.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        keys.extend([i64::MAX; SCANNED_PIVOTS]);
        Ok(Self { keys, scale, bucket_starts })
    }

    /// Returns the number of counters that one `PivotCounters` has.
    pub fn counter_count(&self) -> usize {
        3 * (self.keys.len() - SCANNED_PIVOTS)
    }

    /// Returns the index of the first pivot at or above `score`, whose bucket starts at `start`.
    #[inline(always)]
    fn find_rank(&self, score: f64, start: usize) -> usize {
        let key = scores::score_to_key(score);
        let scanned = &self.keys[start..][..SCANNED_PIVOTS];
        let lower_count: usize = scanned.iter().map(|&pivot| usize::from(pivot < key)).sum();
        if lower_count < SCANNED_PIVOTS {
            return start + lower_count;
        }
        let end = self.bucket_starts[self.scale.find_bucket(score) as usize + 1] as usize;
        start + self.keys[start..end].partition_point(|&pivot| pivot < key)
    }
}

pub struct PivotCounters<'a, A> {
    pivots: &'a Pivots,
    /// For each pivot: the negative rows in the gap below it, and its negative and positive rows.
    counters: Vec<A>,
    /// The metadata of the result, with no scores.
    empty_counts: ScoreCounts,
}

impl<'a, A: Counter> PivotCounters<'a, A> {
    pub fn new(pivots: &'a Pivots, empty_counts: &ScoreCounts) -> Result<Self> {
        let counters = memory::allocate_zeroed(pivots.counter_count())?;
        Ok(Self { pivots, counters, empty_counts: empty_counts.clone() })
    }
}

impl<A: Counter> Accumulator for PivotCounters<'_, A> {
    type Counter = A;
    type Counts = ScoreCounts;

    fn add(&mut self, batch: WeightedBlock<A>) -> Result<usize> {
        let Block::Scores { classes, scores, negative } = batch.block else {
            unreachable!("a score job has a source of scores");
        };
        Trace::record_path(CodePath::ScorePivots);
        self.empty_counts.any_negative_weight |= batch.find_negative_weight_rows().next().is_some();
        self.empty_counts.negative_label = negative.cloned();
        let (pivots, mut indices) = (self.pivots, [0; TILE_ROWS]);
        let tiles = scores.chunks(TILE_ROWS).zip(classes.chunks(TILE_ROWS));
        for ((scores, classes), weights) in tiles.zip(batch.weights.chunks(TILE_ROWS)) {
            for (index, &score) in indices.iter_mut().zip(scores) {
                *index = pivots.scale.find_bucket(score) as usize;
                prefetch_element(&pivots.bucket_starts, *index);
            }
            for index in &mut indices[..scores.len()] {
                *index = pivots.bucket_starts[*index] as usize;
                prefetch_element(&pivots.keys, *index);
                prefetch_element(&pivots.keys, *index + SCANNED_PIVOTS - 1);
            }
            for ((index, &score), &class) in indices.iter_mut().zip(scores).zip(classes) {
                let rank = pivots.find_rank(score, *index);
                let is_tied = pivots.keys[rank] == scores::score_to_key(score);
                *index = 3 * rank + usize::from(is_tied) + usize::from(class == scores::POSITIVE);
                prefetch_element(&self.counters, *index);
            }
            for ((&index, &weight), &class) in indices.iter().zip(weights).zip(classes) {
                match class {
                    scores::DROPPED => self.empty_counts.dropped_count += 1,
                    _ => self.counters[index].add(weight),
                }
            }
        }
        Ok(scores.len())
    }

    fn sparse_entry_count(&self) -> usize {
        0
    }

    fn merge_from(&mut self, other: &mut Self) -> Result<bool> {
        self.empty_counts = self.empty_counts.merge(&other.empty_counts)?;
        let pairs = self.counters.iter_mut().zip(&other.counters);
        pairs.for_each(|(left, &right)| left.merge_from(right));
        Ok(true)
    }

    fn prepare_merge(&mut self) -> bool {
        true
    }

    /// The rows in a gap get the highest score below its pivot.
    fn drain(self, _: &Codes) -> Result<ScoreCounts> {
        let capacity = 2 * self.counters.len() / 3;
        let mut counts = self.empty_counts.with_capacity_like(capacity, A::WEIGHTED)?;
        for (&key, &[gap, negatives, positives]) in
            self.pivots.keys.iter().zip(self.counters.as_chunks().0)
        {
            for (key, pair) in [(key - 1, [gap, A::zeroed()]), (key, [negatives, positives])] {
                if pair[0].row_count() | pair[1].row_count() > 0 {
                    counts.push(key, pair.each_ref().map(WeightedCount::from_counter));
                }
            }
        }
        Ok(counts)
    }
}
