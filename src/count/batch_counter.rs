//! Counting batch after batch into the same accumulators, which are drained only when read.
//!
//! ```text
//! for each batch, on each thread:
//!     borrow an idle shard, or create one
//!     encode the rows with the shard's codes, and add them to its accumulator
//! to read: drain every shard, and merge the results into the earlier counts
//! ```
//!
//! A batch costs O(its rows), however many labels and cells there are.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::accumulator::Accumulator;
use super::class_sums::ClassSums;
use super::driver::{CountPlan, DenseRanges, DriverInput};
use super::job::Job;
use super::shard::Shard;
use super::tiered::TieredCounts;
use crate::error::Result;
use crate::label::Label;
use crate::strategy::{InputStats, MIN_ENCODED_ROWS, MIN_EXPECTED_LABELS, choose_table_row_count};
use crate::threads::Threads;

/// The cost of draining an accumulator for each row in it, in the unit of `Work::row_cost`.
const DRAIN_COST: usize = 16;

#[derive(Clone, Copy)]
pub enum BatchMode {
    /// The batch is added on the calling thread, and not at all if any row is invalid.
    Atomic,
    /// The batch is added block by block, so the counter is invalid after an error. Several
    /// threads may add batches at once. The rows must be unweighted, since their order is arbitrary.
    Streaming(Threads),
}

/// Holds the rows of several batches until they are drained into counts of type `C`.
pub trait BatchCounter<C>: Send + Sync {
    fn add_batch(&self, job: &Job, mode: BatchMode) -> Result<()>;
    /// Empties this counter, and returns the sum of its rows and `counts`.
    fn drain_into(&self, counts: &TieredCounts<C>, threads: Threads) -> Result<TieredCounts<C>>;
    /// Returns the class sums of the rows, if they can be read without a drain.
    fn read_class_sums(&self) -> Option<Result<ClassSums>> {
        None
    }
}

/// A `BatchCounter` that runs the driver.
pub struct ShardPool<T: Accumulator> {
    idle_shards: Mutex<Vec<Shard<T>>>,
    ranges: DenseRanges,
    /// Any label of the earlier counts. All others must be of its kind, string or number.
    example_label: Label,
    make_accumulator: Box<dyn Fn(InputStats) -> Result<T> + Send + Sync>,
    row_count: AtomicUsize,
}

impl<T: Accumulator> ShardPool<T> {
    /// Returns an empty pool for batches that resemble `first_job`.
    pub(super) fn new(
        first_job: &Job,
        example_label: Label,
        make_accumulator: impl Fn(InputStats) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let input = to_driver_input(first_job);
        let row_count = input.stats.row_count.max(MIN_ENCODED_ROWS);
        let stats = InputStats { row_count, ..input.stats };
        Ok(Self {
            idle_shards: Mutex::default(),
            ranges: DenseRanges::choose(input, stats, MIN_EXPECTED_LABELS)?,
            example_label,
            make_accumulator: Box::new(make_accumulator),
            row_count: AtomicUsize::new(0),
        })
    }

    fn lock_shards(&self) -> MutexGuard<'_, Vec<Shard<T>>> {
        self.idle_shards.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn make_shard(&self) -> Result<Shard<T>> {
        let mut codes = self.ranges.make_codes();
        codes.classes.require_kind_of(&self.example_label).map(|()| Shard::new(codes))
    }
}

fn to_driver_input(job: &Job) -> DriverInput<'_> {
    job.to_driver_input(InputStats { keeps_cells: true, ..job.compute_stats() })
}

impl<T: Accumulator> BatchCounter<T::Counts> for ShardPool<T> {
    fn add_batch(&self, job: &Job, mode: BatchMode) -> Result<()> {
        let input = to_driver_input(job);
        let row_count =
            input.stats.row_count + self.row_count.fetch_add(input.stats.row_count, Relaxed);
        let stats = self.ranges.estimate_stats(InputStats { row_count, ..input.stats });
        let stats = InputStats { row_count: choose_table_row_count(stats), ..stats };
        let plan = CountPlan::new(input, stats, &*self.make_accumulator);
        let BatchMode::Streaming(threads) = mode else {
            let mut shards = self.lock_shards();
            if shards.is_empty() {
                shards.push(self.make_shard()?);
            }
            return plan.count_atomically(&mut shards[0]);
        };
        let borrow_shard = || self.lock_shards().pop().map_or_else(|| self.make_shard(), Ok);
        let return_shard = |shard| {
            self.lock_shards().push(shard);
            Ok(())
        };
        plan.count_in_parallel(threads, borrow_shard, return_shard, |(), ()| Ok(()))
    }

    fn drain_into(
        &self,
        counts: &TieredCounts<T::Counts>,
        threads: Threads,
    ) -> Result<TieredCounts<T::Counts>> {
        let shards = std::mem::take(&mut *self.lock_shards());
        let shard_cost = DRAIN_COST * self.row_count.load(Relaxed).min(1 << 20);
        let drained = threads.map_items(shards, shard_cost.max(1), Shard::into_counts)?;
        let mut drained = drained.into_iter().flatten();
        drained.try_fold(counts.clone(), |total, counts| total.merge(&TieredCounts::new(counts)?))
    }

    fn read_class_sums(&self) -> Option<Result<ClassSums>> {
        let [shard] = &mut self.lock_shards()[..] else { return None };
        let (accumulator, codes) = shard.get_unflushed_accumulator()?;
        accumulator.read_class_sums(codes)
    }
}
