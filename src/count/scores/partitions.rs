//! Sorting unweighted rows by score with range partitioning, so that each stage is parallel.
//!
//! ```text
//! for each row, on any thread: append (score, class) to the partition of its score range
//! for each partition, on any thread:
//!     radix sort its rows by the leading bits in which they differ, within the cache
//!     sort by comparison each run of rows that share those bits and are out of order
//! ```
//!
//! The cost is O(rows), unless many distinct scores share their leading bits.

use std::ops::Range;

use super::counts::ScoreCounts;
use crate::count::accumulator::{Accumulator, Codes, WeightedBlock};
use crate::count::merge::Merge;
use crate::count::weighted_count::WeightedCount;
use crate::error::Result;
use crate::kernel::scores::{self, BucketScale};
use crate::kernel::sort;
use crate::source::Block;
use crate::strategy::{CodePath, Trace};
use crate::threads::{Threads, Work, Worker};
use crate::{interrupt, memory};

const RADIX_BITS: u32 = 22;
/// The cost of sorting one row, in the unit of `Work::row_cost`.
const SORT_COST: usize = 16;

/// A row: its score's key without the sign bit, then one bit for its class. The sign is that of
/// its partition.
type PackedRow = u64;

/// The rows of one thread, or of several, by ascending score range.
#[derive(Clone)]
pub struct PartitionedRows {
    scale: BucketScale,
    /// For each thread, two partitions for each bucket of `scale`: for keys below 0 and the others.
    shards: Vec<Vec<Vec<PackedRow>>>,
    /// The metadata of the result, with no scores.
    pub empty_counts: ScoreCounts,
}

/// The rows of one partition, sorted by score.
pub struct SortedPartition<'a> {
    pub index: usize,
    rows: &'a [PackedRow],
}

impl SortedPartition<'_> {
    /// Calls `visit` with each distinct key, ascending, and its negative and positive row counts.
    #[inline(always)]
    pub fn for_each_score(&self, mut visit: impl FnMut(i64, [u64; 2])) {
        let sign_bit = if self.index.is_multiple_of(2) { i64::MIN } else { 0 };
        let (mut start, mut positive_count) = (0, 0);
        for (index, &row) in self.rows.iter().enumerate() {
            positive_count += row & 1;
            if self.rows.get(index + 1).is_none_or(|&next_row| next_row >> 1 != row >> 1) {
                visit(
                    (row >> 1) as i64 | sign_bit,
                    [(index + 1 - start) as u64 - positive_count, positive_count],
                );
                (start, positive_count) = (index + 1, 0);
            }
        }
    }
}

impl PartitionedRows {
    /// Creates about `bucket_count` partitions, which divide the sorted `sample` evenly.
    pub fn new(sample: &[f64], bucket_count: usize, empty_counts: ScoreCounts) -> Self {
        let [low, high] =
            if let [_, low, .., high, _] = *sample { [low, high] } else { [0.0, 1.0] };
        let compute_skew = |scale: &BucketScale| -> usize {
            let buckets = sample.chunk_by(|&a, &b| scale.find_bucket(a) == scale.find_bucket(b));
            buckets.map(|bucket| bucket.len().pow(2)).sum()
        };
        let [linear, by_key] = [true, false]
            .map(|is_linear| BucketScale::new(is_linear, low, high, bucket_count as u32));
        let scale = std::cmp::min_by_key(linear, by_key, compute_skew);
        Self { scale, shards: vec![vec![Vec::new(); 2 * bucket_count]], empty_counts }
    }

    fn list_parts(&self, partition: usize) -> impl Iterator<Item = &[PackedRow]> {
        self.shards.iter().map(move |shard| &shard[partition][..])
    }

    fn partition_count(&self) -> usize {
        self.shards[0].len()
    }

    /// Returns the numbers of negative and of positive rows in each partition.
    pub fn count_rows_by_class(&self) -> Vec<[u64; 2]> {
        let count_partition = |partition| {
            self.list_parts(partition).fold([0; 2], |[negatives, positives], rows| {
                let positive_count: u64 = rows.iter().map(|row| row & 1).sum();
                [negatives + rows.len() as u64 - positive_count, positives + positive_count]
            })
        };
        (0..self.partition_count()).map(count_partition).collect()
    }

    /// Sorts each partition and passes it to `visit`, with the state of a run of consecutive
    /// partitions. The states are merged in ascending order; a higher `merge_cost` gives fewer.
    pub fn fold_sorted<T: Send>(
        &self,
        threads: Threads,
        merge_cost: usize,
        make_state: impl Fn() -> Result<T> + Sync,
        visit: impl Fn(&mut T, SortedPartition) -> Result<()> + Sync,
        merge: impl Fn(T, T) -> Result<T>,
    ) -> Result<T> {
        struct Sorter<'a, T, F>(&'a PartitionedRows, &'a F, T, Vec<PackedRow>);
        impl<T: Send, F: Fn(&mut T, SortedPartition) -> Result<()>> Worker for Sorter<'_, T, F> {
            type Output = T;

            fn process(&mut self, partitions: Range<usize>) -> Result<()> {
                let Self(source, visit, state, rows) = self;
                for index in partitions {
                    rows.clear();
                    rows.try_reserve(source.list_parts(index).map(<[_]>::len).sum())?;
                    source.list_parts(index).for_each(|part| rows.extend_from_slice(part));
                    sort_rows(rows)?;
                    visit(state, SortedPartition { index, rows })?;
                }
                Ok(())
            }

            fn finish(self) -> Result<T> {
                Ok(self.2)
            }
        }
        let partition_cost = 1 + SORT_COST * self.size() / self.partition_count();
        let work = Work {
            overhead: merge_cost,
            ..Work::new(self.partition_count(), partition_cost, true)
        };
        threads.fold(work, || Ok(Sorter(self, &visit, make_state()?, Vec::new())), merge)
    }

    /// Returns the counts of each distinct score.
    pub fn to_counts(&self, threads: Threads) -> Result<ScoreCounts> {
        let append_partition = |counts: &mut ScoreCounts, partition: SortedPartition| {
            counts.reserve(partition.rows.len())?;
            partition.for_each_score(
                #[inline(always)]
                |key, row_counts| counts.push(key, row_counts.map(WeightedCount::from_row_count)),
            );
            Ok(())
        };
        let make_counts = || self.empty_counts.with_capacity_like(self.size(), false);
        // This gives about one state for each thread.
        let merge_cost = SORT_COST * self.size() / 12 / threads.0;
        self.fold_sorted(
            threads,
            merge_cost,
            make_counts,
            append_partition,
            ScoreCounts::concatenate,
        )
    }

    fn size(&self) -> usize {
        self.shards.iter().flatten().map(Vec::len).sum()
    }
}

fn sort_rows(rows: &mut Vec<PackedRow>) -> Result<()> {
    let (min, max) =
        rows.iter().fold((u64::MAX, 0), |(min, max), &row| (min.min(row & !1), max.max(row & !1)));
    if min >= max {
        return Ok(());
    }
    let shift = ((max - min).ilog2() + 1).saturating_sub(RADIX_BITS).max(1);
    let get_prefix = |row: PackedRow| ((row - min) >> shift) as u32;
    sort::radix_sort_by_keys(rows, [1 << RADIX_BITS], |&row| [get_prefix(row)])?;
    let mut index = 1;
    while let Some(offset) = rows
        .get(index - 1..)
        .and_then(|rest| rest.array_windows().position(|[a, b]| a >> 1 > b >> 1))
    {
        index += offset;
        let prefix = get_prefix(rows[index]);
        let has_prefix = |row: &&PackedRow| get_prefix(**row) == prefix;
        let start = index - rows[..index].iter().rev().take_while(has_prefix).count();
        index += rows[index..].iter().take_while(has_prefix).count();
        match &mut rows[start..index] {
            [a, b] => std::mem::swap(a, b),
            run => sort::sort_unstable(run, &u64::cmp)?,
        }
    }
    interrupt::check_interrupt()
}

impl Accumulator for PartitionedRows {
    type Counter = u32;
    type Counts = ScoreCounts;

    fn add(&mut self, batch: WeightedBlock<u32>) -> Result<usize> {
        let Block::Scores { classes, scores, negative } = batch.block else {
            unreachable!("a score job has a source of scores");
        };
        Trace::record_path(CodePath::ScorePartitions);
        self.empty_counts.negative_label = negative.cloned();
        let (scale, partitions) = (self.scale, &mut self.shards[0][..]);
        for (&score, &class) in scores.iter().zip(classes) {
            if class == scores::DROPPED {
                self.empty_counts.dropped_count += 1;
                continue;
            }
            let key = scores::score_to_key(score);
            let partition =
                &mut partitions[2 * scale.find_bucket(score) as usize + usize::from(key >= 0)];
            memory::push(partition, (key as u64) << 1 | u64::from(class))?;
        }
        Ok(scores.len())
    }

    /// The result needs all rows, so a flush would free nothing.
    fn sparse_entry_count(&self) -> usize {
        0
    }

    fn merge_from(&mut self, other: &mut Self) -> Result<bool> {
        self.empty_counts = self.empty_counts.merge(&other.empty_counts)?;
        self.shards.append(&mut other.shards);
        Ok(true)
    }

    fn prepare_merge(&mut self) -> bool {
        true
    }

    fn drain(self, _: &Codes) -> Result<ScoreCounts> {
        self.to_counts(Threads(1))
    }
}
