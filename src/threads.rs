//! Fork-join parallelism over rows, with work stealing. Threads are scoped to one call, so `fork()`
//! inherits no thread pool.
//!
//! ```text
//! split the rows into contiguous shards
//! on each thread, for each unclaimed shard:
//!     create a worker and process the shard, one work item (a range of rows) at a time
//!     unless the work is ordered, steal the remaining work items of the other shards
//! merge the workers' outputs in shard order
//! ```
//!
//! Cost: one atomic addition per work item, and one worker and one merge per shard.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::interrupt::{self, InterruptScope};
use crate::memory;

/// Minimum work per thread. One unit of work is the cost of one row of numeric labels. Spawning a
/// thread costs about half of this value.
pub const WORK_PER_THREAD: usize = 1 << 17;
/// Work per work item: small enough to balance the load and to respond to Ctrl-C.
const WORK_PER_ITEM: usize = 1 << 17;
/// How long the calling thread spin-waits for worker threads before it blocks. Wake-up latency is a
/// significant fraction of a short call.
const SPIN_DURATION: Duration = Duration::from_micros(200);
/// Spawning a thread with less free memory than this may abort the process.
const MIN_FREE_BYTES_PER_THREAD: usize = 8 << 20;

/// Returns `FBETA_NUM_THREADS` if set, else `OMP_NUM_THREADS`, else the number of available cores.
pub fn get_default_thread_count() -> Result<usize> {
    static CORE_COUNT: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let read_variable = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
    let parse_positive = |text: &str| text.trim().parse().ok().filter(|&count: &usize| count > 0);
    if let Some(text) = read_variable("FBETA_NUM_THREADS") {
        let message = || format!("FBETA_NUM_THREADS must be a positive integer, got {text:?}");
        return parse_positive(&text).ok_or_else(|| Error::invalid(message(), ""));
    }
    // OpenMP allows a list, one count per level of nesting.
    let openmp_count =
        read_variable("OMP_NUM_THREADS").and_then(|text| parse_positive(text.split(',').next()?));
    Ok(openmp_count.unwrap_or(*CORE_COUNT))
}

#[derive(Clone, Copy)]
pub struct Work {
    pub row_count: usize,
    /// The cost of one row, relative to one row of numeric labels.
    pub row_cost: usize,
    /// Whether the result depends on how rows are grouped, as a floating-point sum does. If so, the
    /// shards depend only on the input, not on the thread count. If not, idle threads steal work.
    pub ordered: bool,
    /// The cost of clearing and merging one shard's tables, in the unit of `row_cost`.
    pub overhead: usize,
}

impl Work {
    pub fn new(row_count: usize, row_cost: usize, ordered: bool) -> Self {
        Self { row_count, row_cost, ordered, overhead: 0 }
    }

    /// Returns whether the work fits in one work item, and so needs no `Schedule`.
    pub fn is_small(&self) -> bool {
        self.row_count.saturating_mul(self.row_cost) <= WORK_PER_ITEM
    }
}

/// The state of one shard: `process` is called for each work item, then `finish` once.
pub trait Worker {
    type Output: Send;
    fn process(&mut self, rows: Range<usize>) -> Result<()>;
    fn finish(self) -> Result<Self::Output>;
}

/// The maximum number of threads that a call may use.
#[derive(Clone, Copy)]
pub struct Threads(pub usize);

impl Threads {
    /// Runs workers over all rows and merges their outputs in shard order. If several work items
    /// fail, returns the error of the one with the earliest rows.
    pub fn fold<W: Worker>(
        &self,
        work: Work,
        create_worker: impl Fn() -> Result<W> + Sync,
        merge: impl Fn(W::Output, W::Output) -> Result<W::Output>,
    ) -> Result<W::Output> {
        if work.is_small() {
            let mut worker = create_worker()?;
            worker.process(0..work.row_count)?;
            return worker.finish();
        }
        let schedule = Schedule::new(work, self.0);
        let mut results = self.run_shards(&schedule, &create_worker);
        interrupt::check_interrupt()?;
        if let Some((_, error)) = (results.iter())
            .filter_map(|(_, result)| result.as_ref().err())
            .min_by_key(|(row, _)| *row)
        {
            return Err(error.clone());
        }
        results.sort_unstable_by_key(|&(shard, _)| shard);
        let mut outputs = results.into_iter().filter_map(|(_, result)| result.ok());
        let first = outputs.next().expect("a schedule has at least one shard");
        outputs.try_fold(first, merge)
    }

    /// Returns `convert` of each of `items`, in order. `item_cost` is a `Work::row_cost`.
    pub fn map_items<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        item_cost: usize,
        convert: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        struct Mapper<'a, R, F>(&'a F, Vec<(usize, R)>);
        impl<R: Send, F: Fn(usize) -> Result<R>> Worker for Mapper<'_, R, F> {
            type Output = Vec<(usize, R)>;

            fn process(&mut self, mut indices: Range<usize>) -> Result<()> {
                indices.try_for_each(|index| memory::push(&mut self.1, (index, self.0(index)?)))
            }

            fn finish(self) -> Result<Self::Output> {
                Ok(self.1)
            }
        }
        let items = memory::collect(items.into_iter().map(|item| Mutex::new(Some(item))))?;
        let convert_item = |index: usize| {
            let item = items[index].lock().unwrap_or_else(PoisonError::into_inner).take();
            convert(item.expect("each index is processed once"))
        };
        let mut results = self.fold(
            Work::new(items.len(), item_cost, false),
            || Ok(Mapper(&convert_item, Vec::new())),
            |mut left, mut right| {
                left.try_reserve(right.len())?;
                left.append(&mut right);
                Ok(left)
            },
        )?;
        results.sort_unstable_by_key(|&(index, _)| index);
        memory::collect(results.into_iter().map(|(_, result)| result))
    }

    fn run_shards<W: Worker>(
        &self,
        schedule: &Schedule,
        create_worker: &(impl Fn() -> Result<W> + Sync),
    ) -> Vec<(usize, ShardOutcome<W::Output>)> {
        let mut results = Vec::with_capacity(schedule.shard_count);
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(schedule.shard_count);
            let mut handles = Vec::new();
            for _ in 1..self.0.min(schedule.shard_count) {
                let (sender, interrupt_scope) =
                    (sender.clone(), InterruptScope::for_worker_thread());
                let thread_main = move || {
                    interrupt_scope
                        .run(|| schedule.run(create_worker, |result| drop(sender.send(result))));
                };
                // If a thread cannot be spawned, the running threads process its shards.
                match spawn_if_memory_allows(scope, thread_main) {
                    Some(handle) => handles.push(handle),
                    None => break,
                }
            }
            drop(sender);
            schedule.run(create_worker, |result| results.push(result));
            let spin_start = Instant::now();
            while !handles.iter().all(|handle| handle.is_finished())
                && spin_start.elapsed() < SPIN_DURATION
            {
                thread::yield_now();
            }
            loop {
                match receiver.recv_timeout(interrupt::POLL_INTERVAL) {
                    Ok(result) => results.push(result),
                    Err(RecvTimeoutError::Timeout) => drop(interrupt::check_interrupt()),
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
        });
        results
    }
}

pub(crate) fn spawn_if_memory_allows<'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    thread_main: impl FnOnce() + Send + 'scope,
) -> Option<thread::ScopedJoinHandle<'scope, ()>> {
    memory::check_free_memory(MIN_FREE_BYTES_PER_THREAD).ok()?;
    thread::Builder::new().spawn_scoped(scope, thread_main).ok()
}

/// A shard's output, or its error together with the first row of the failed work item.
type ShardOutcome<T> = std::result::Result<T, (usize, Error)>;

struct Schedule {
    work: Work,
    shard_count: usize,
    rows_per_shard: usize,
    rows_per_item: usize,
    next_shard: AtomicUsize,
    /// For each shard, the first row of its next unclaimed work item.
    next_rows: Vec<AtomicUsize>,
    /// The first row of the earliest failed work item. Later work items are skipped.
    stop_row: AtomicUsize,
}

impl Schedule {
    fn new(work: Work, thread_count: usize) -> Self {
        let max_useful_shards = (work.row_count.saturating_mul(work.row_cost) / WORK_PER_THREAD)
            .clamp(1, work.row_count);
        // Each shard has tables to clear and merge, so ordered work uses few, long shards.
        let amortized_shards = max_useful_shards / (16 + 8 * work.overhead / WORK_PER_THREAD);
        let amortizes_two_shards =
            work.row_count.saturating_mul(work.row_cost) >= work.overhead / 2;
        let ordered_shard_count = 1
            << amortized_shards
                .clamp(1 + usize::from(amortizes_two_shards), 32)
                .min(max_useful_shards)
                .ilog2();
        let shard_count = if work.ordered {
            ordered_shard_count
        } else {
            // This also keeps the memory of all tables proportional to the rows.
            let total_work = work.row_count.saturating_mul(work.row_cost);
            let affordable_shards = (total_work / (work.overhead / 8).max(1)).clamp(2, 256);
            max_useful_shards.min(thread_count).min(affordable_shards)
        };
        let rows_per_shard = work.row_count.div_ceil(shard_count);
        Self {
            work,
            shard_count,
            rows_per_shard,
            rows_per_item: (WORK_PER_ITEM / work.row_cost).max(1).next_power_of_two(),
            next_shard: AtomicUsize::new(0),
            next_rows: (0..shard_count)
                .map(|shard| AtomicUsize::new(shard * rows_per_shard))
                .collect(),
            stop_row: AtomicUsize::new(usize::MAX),
        }
    }

    /// Claims and runs shards on the current thread until none is left.
    fn run<W: Worker>(
        &self,
        create_worker: &impl Fn() -> Result<W>,
        mut send_result: impl FnMut((usize, ShardOutcome<W::Output>)),
    ) {
        loop {
            let shard = self.next_shard.fetch_add(1, Relaxed);
            if shard >= self.shard_count {
                return;
            }
            let result = self.run_shard(shard, create_worker);
            if let Err((row, _)) = result {
                self.stop_row.fetch_min(row, Relaxed);
            }
            send_result((shard, result));
        }
    }

    fn run_shard<W: Worker>(
        &self,
        shard: usize,
        create_worker: &impl Fn() -> Result<W>,
    ) -> ShardOutcome<W::Output> {
        let mut worker = create_worker().map_err(|error| (0, error))?;
        let visited_shard_count = if self.work.ordered { 1 } else { self.shard_count };
        for source_shard in
            (shard..shard + visited_shard_count).map(|source_shard| source_shard % self.shard_count)
        {
            let end = self.work.row_count.min((source_shard + 1) * self.rows_per_shard);
            loop {
                let row = self.next_rows[source_shard].fetch_add(self.rows_per_item, Relaxed);
                if row >= end.min(self.stop_row.load(Relaxed)) {
                    break;
                }
                let item_result = worker.process(row..end.min(row + self.rows_per_item));
                item_result
                    .and_then(|()| interrupt::check_interrupt())
                    .map_err(|error| (row, error))?;
            }
        }
        worker.finish().map_err(|error| (self.work.row_count, error))
    }
}

/// Splits `rows` into consecutive ranges of at most `block_len` rows.
pub fn split_into_blocks(
    rows: Range<usize>,
    block_len: usize,
) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(block_len).map(move |start| start..end.min(start + block_len))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    const THREAD_COUNTS: [usize; 6] = [1, 2, 3, 4, 7, 16];
    const ROWS_PER_ITEM: usize = 8;
    /// A large cost gives many work items and shards with few rows.
    const ROW_COST: usize = WORK_PER_ITEM / ROWS_PER_ITEM;
    const TIMEOUT: Duration = Duration::from_secs(30);

    /// Records every row that it processes, after `check_rows` accepts the work item.
    struct RecordingWorker<'a, F> {
        check_rows: &'a F,
        processed_rows: Vec<usize>,
    }

    impl<F: Fn(Range<usize>) -> Result<()>> Worker for RecordingWorker<'_, F> {
        type Output = Vec<Vec<usize>>;

        fn process(&mut self, rows: Range<usize>) -> Result<()> {
            (self.check_rows)(rows.clone())?;
            self.processed_rows.extend(rows);
            Ok(())
        }

        fn finish(self) -> Result<Self::Output> {
            Ok(vec![self.processed_rows])
        }
    }

    /// Returns the rows that each shard's worker processed, in merge order.
    fn record_shards(
        work: Work,
        thread_count: usize,
        check_rows: impl Fn(Range<usize>) -> Result<()> + Sync,
    ) -> Result<Vec<Vec<usize>>> {
        Threads(thread_count).fold(
            work,
            || Ok(RecordingWorker { check_rows: &check_rows, processed_rows: Vec::new() }),
            |left, right| Ok([left, right].concat()),
        )
    }

    fn make_row_error(row: usize) -> Error {
        Error::invalid(format!("row {row} is invalid"), "")
    }

    fn reject_invalid_rows(mut rows: Range<usize>, invalid_rows: &[usize]) -> Result<()> {
        rows.find(|row| invalid_rows.contains(row)).map_or(Ok(()), |row| Err(make_row_error(row)))
    }

    fn wait_until_set(flag: &AtomicBool) {
        let deadline = Instant::now() + TIMEOUT;
        while !flag.load(Relaxed) {
            assert!(Instant::now() < deadline, "flag was not set within {TIMEOUT:?}");
            thread::sleep(Duration::from_millis(1));
        }
    }

    #[test]
    fn fold_processes_every_row_once_at_any_thread_count() {
        // The second cost gives a rounded-up work item size; the third exceeds one work item.
        for row_cost in [ROW_COST, WORK_PER_ITEM / 5, 3 * WORK_PER_ITEM] {
            for row_count in [0, 1, 2, 5, 8, 9, 16, 17, 257, 4099] {
                for ordered in [false, true] {
                    for thread_count in THREAD_COUNTS {
                        let work = Work::new(row_count, row_cost, ordered);
                        let shards = record_shards(work, thread_count, |_| Ok(())).unwrap();
                        let mut processed_rows = shards.concat();
                        processed_rows.sort_unstable();
                        assert!(
                            processed_rows.into_iter().eq(0..row_count),
                            "{row_count} rows of cost {row_cost}, {thread_count} threads, \
                             ordered={ordered}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn ordered_shards_do_not_depend_on_thread_count() {
        for row_count in [17, 1000, 4099] {
            for overhead in [0, 4 * WORK_PER_THREAD] {
                let work = Work { overhead, ..Work::new(row_count, ROW_COST, true) };
                let expected = record_shards(work, 1, |_| Ok(())).unwrap();
                assert!(expected.len() > 1, "{row_count} rows must have several shards");
                assert!(expected.concat().into_iter().eq(0..row_count));
                for thread_count in THREAD_COUNTS {
                    let actual = record_shards(work, thread_count, |_| Ok(())).unwrap();
                    assert_eq!(actual, expected, "{thread_count} threads, overhead={overhead}");
                }
            }
        }
    }

    #[test]
    fn fold_returns_error_of_earliest_row() {
        for invalid_rows in [[0, 500, 999], [499, 500, 750], [330, 340, 990], [997, 998, 999]] {
            for ordered in [false, true] {
                for thread_count in THREAD_COUNTS {
                    let work = Work::new(1000, ROW_COST, ordered);
                    let actual = record_shards(work, thread_count, |rows| {
                        reject_invalid_rows(rows, &invalid_rows)
                    });
                    let expected = Err(make_row_error(invalid_rows[0]));
                    assert_eq!(actual, expected, "{thread_count} threads, ordered={ordered}");
                }
            }
        }
    }

    #[test]
    fn fold_returns_error_of_earliest_row_when_later_row_fails_first() {
        let (early_row, late_row) = (100, 999);
        for ordered in [false, true] {
            for thread_count in [2, 3, 16] {
                let has_late_row_failed = AtomicBool::new(false);
                let work = Work::new(1000, ROW_COST, ordered);
                let actual = record_shards(work, thread_count, |rows| {
                    if rows.contains(&early_row) {
                        wait_until_set(&has_late_row_failed);
                    }
                    has_late_row_failed.fetch_or(rows.contains(&late_row), Relaxed);
                    reject_invalid_rows(rows, &[early_row, late_row])
                });
                let expected = Err(make_row_error(early_row));
                assert_eq!(actual, expected, "{thread_count} threads, ordered={ordered}");
            }
        }
    }

    #[test]
    fn schedule_limits_the_shards_that_have_large_tables() {
        let count_shards = |overhead| {
            Schedule::new(Work { overhead, ..Work::new(1 << 26, 1, false) }, 64).shard_count
        };
        assert_eq!([0, 1 << 26, 1 << 40].map(count_shards), [64, 8, 2]);
    }

    #[test]
    fn map_items_keeps_the_order_and_returns_the_first_error() {
        let (threads, items) = (Threads(4), || (0..100).collect::<Vec<usize>>());
        assert_eq!(threads.map_items(items(), ROW_COST, Ok).unwrap(), items());
        let fail_from_ten = |item| {
            if item < 10 { Ok(item) } else { Err(Error::invalid(format!("item {item}"), "")) }
        };
        let Err(Error::Invalid(detail)) = threads.map_items(items(), ROW_COST, fail_from_ten)
        else {
            panic!("expected an error");
        };
        assert_eq!(detail.problem, "item 10");
    }
}
