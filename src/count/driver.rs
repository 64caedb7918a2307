//! The counting loop: a single-pass, block-wise map-reduce over the rows.
//!
//! ```text
//! for each shard of the rows, in parallel:
//!     for each block of the shard:
//!         encode the block's labels and keys as codes
//!         if a code exceeds the accumulator's capacity: resize the accumulator
//!         add the block to the accumulator
//!         if the accumulator is full: flush it into the shard's counts
//! merge the shards in order
//! ```
//!
//! An accumulator is indexed by code, and codes may differ between threads. Counts are indexed by
//! label, so any two can be merged. The cost is O(rows), plus the flushes and one merge per shard.

use std::ops::Range;

use super::accumulator::{Accumulator, Codes, Merge, WeightedBlock};
use crate::column::Column;
use crate::encode::{Groups, Vocabulary, Weights};
use crate::error::Result;
use crate::kernel::Prefetcher;
use crate::kernel::counter::Counter;
use crate::source::{Reader, Source};
use crate::strategy::{
    CodePath, Environment, FastPaths, InputStats, SchedulePlan, Trace, choose_fast_paths,
    choose_schedule, choose_table,
};
use crate::threads::{self, Threads, Work, Worker};

/// A source, with a weight and keys for each of the rows that it counts.
#[derive(Clone, Copy)]
pub struct DriverInput<'a> {
    pub source: &'a dyn Source,
    pub weight: Option<&'a Column>,
    pub keys: &'a [Column],
    pub stats: InputStats,
    /// The counters or entries that each shard has to merge, apart from a table of class codes.
    pub extra_slot_count: usize,
}

/// The cost of clearing and merging one slot, in the unit of `Work::row_cost`.
const SLOT_COST: usize = 32;

/// Counts all rows of `input` into accumulators created by `make_accumulator`.
pub fn count_source<'a, T: Accumulator>(
    input: DriverInput<'a>,
    threads: Threads,
    make_accumulator: impl Fn(InputStats) -> Result<T> + Sync,
) -> Result<ShardResult<'a, T>> {
    let DriverInput { source, weight, keys, stats, extra_slot_count } = input;
    let (dense_range, key_ranges) =
        (source.choose_dense_range(stats)?, Groups::choose_ranges(keys)?);
    let make_codes = || Codes {
        classes: Vocabulary::new(dense_range, stats),
        groups: Groups::new(keys, &key_ranges),
    };
    let group_count =
        stats.group_count.max(key_ranges.first().map_or(0, |range| range.len as usize));
    let initial_stats =
        InputStats { code_count: 1 + dense_range.len as usize, group_count, ..stats };
    let environment = Environment::current();
    let table = choose_table(initial_stats, environment);
    let paths = choose_fast_paths(initial_stats, table.layout, environment);
    let schedule = choose_schedule(initial_stats, environment);
    // Floating-point sums depend on their order, so weighted input has fixed shards.
    let work = Work::new(stats.row_count, schedule.row_cost, T::Counter::WEIGHTED);
    // A row is added to at most three slots.
    let slot_count = table.slot_count.min(3 * stats.row_count) + extra_slot_count;
    let work = Work { overhead: SLOT_COST * slot_count, ..work };
    if !work.is_small() && threads.0 > 1 {
        Trace::record_path(CodePath::Threads);
    }
    let mut columns =
        if stats.row_count > schedule.block_rows { source.columns() } else { Vec::new() };
    columns.retain(|column| column.len == stats.row_count);
    // `count_rows` relies on this order: the source's columns, the weights, the keys.
    if !columns.is_empty() {
        columns.extend(weight.into_iter().chain(keys));
    }
    let make_worker = || {
        let shard = ShardResult {
            codes: make_codes(),
            accumulator: None,
            unflushed_count: 0,
            counts: None,
        };
        let (reader, weights) = (source.make_reader(paths)?, Weights::new(weight));
        Ok(CountWorker {
            reader,
            weights,
            shard,
            prefetch_columns: &columns,
            stats,
            schedule,
            paths,
            make_accumulator: &make_accumulator,
        })
    };
    threads.fold(work, make_worker, ShardResult::merge)
}

/// The result of counting one shard, or several merged shards.
pub struct ShardResult<'a, T: Accumulator> {
    codes: Codes<'a>,
    accumulator: Option<T>,
    /// An upper bound on the row count in any counter of `accumulator`.
    unflushed_count: usize,
    counts: Option<T::Counts>,
}

impl<T: Accumulator> ShardResult<'_, T> {
    /// Flushes the accumulator and returns the counts, or `None` if there were no rows.
    pub fn into_counts(mut self) -> Result<Option<T::Counts>> {
        self.flush().map(|()| self.counts)
    }

    /// Returns the accumulator and its codes, or `None` if any rows have been flushed.
    pub fn get_unflushed_accumulator(&mut self) -> Option<(&mut T, &Codes<'_>)> {
        self.accumulator
            .as_mut()
            .filter(|_| self.counts.is_none())
            .map(|accumulator| (accumulator, &self.codes))
    }

    fn flush(&mut self) -> Result<()> {
        self.unflushed_count = 0;
        let drained_counts = self
            .accumulator
            .take()
            .map(|accumulator| accumulator.drain(&self.codes))
            .transpose()?;
        self.merge_counts(drained_counts)
    }

    fn merge_counts(&mut self, new_counts: Option<T::Counts>) -> Result<()> {
        self.counts = match (self.counts.take(), new_counts) {
            (Some(left), Some(right)) => Some(left.merge(&right)?),
            (left, right) => left.or(right),
        };
        Ok(())
    }

    /// Merges two shards. Accumulators with compatible codes are added without a flush.
    fn merge(mut self, mut other: Self) -> Result<Self> {
        if self.codes.classes.code_count() < other.codes.classes.code_count() {
            std::mem::swap(&mut self, &mut other);
        }
        if let (Some(left), Some(right)) = (&mut self.accumulator, &mut other.accumulator)
            && self.codes.classes.covers(&other.codes.classes)
            && self.codes.groups.covers(&other.codes.groups)
            && self.unflushed_count + other.unflushed_count <= u32::MAX as usize
            && left.merge_from(right)?
        {
            (self.unflushed_count, other.accumulator) =
                (self.unflushed_count + other.unflushed_count, None);
        }
        other.flush()?;
        self.merge_counts(other.counts).map(|()| self)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ReadMode {
    /// The kernel reads the stored values. It stops at the first one that has no code.
    Unencoded,
    /// The reader encodes the values first, and all rows are counted.
    Encoded,
}

struct CountWorker<'a, 'p, T: Accumulator> {
    reader: Box<dyn Reader + 'a>,
    weights: Weights<'a>,
    shard: ShardResult<'a, T>,
    /// The input columns that are long enough to benefit from prefetching.
    prefetch_columns: &'p [&'a Column],
    stats: InputStats,
    schedule: SchedulePlan,
    /// The fast paths to try until there is an accumulator.
    paths: FastPaths,
    make_accumulator: &'p dyn Fn(InputStats) -> Result<T>,
}

impl<T: Accumulator> CountWorker<'_, '_, T> {
    /// Counts a prefix of `rows` and returns its length.
    fn count_rows(&mut self, rows: Range<usize>, mode: ReadMode) -> Result<usize> {
        let is_unencoded = mode == ReadMode::Unencoded;
        let Self { reader, shard, .. } = self;
        let block = if is_unencoded {
            let paths = shard.accumulator.as_ref().map_or(self.paths, T::paths);
            reader.read_unencoded(rows.clone(), &shard.codes.classes, paths)
        } else {
            Some(reader.read(rows.clone(), &mut shard.codes.classes)?)
        };
        let Some(block) = block else { return Ok(0) };
        shard.codes.groups.encode(rows.start, rows.len())?;
        let code_count = shard.codes.classes.code_count();
        let group_count = shard.codes.groups.code_count().max(self.stats.group_count);
        let stats = InputStats { code_count, group_count, ..self.stats };
        if let Some(stats) = shard
            .accumulator
            .as_ref()
            .map_or(Some(stats), |accumulator| accumulator.compute_resize(stats))
        {
            let mut resized = (self.make_accumulator)(InputStats {
                repeat_fraction: block.estimate_repeat_fraction(),
                ..stats
            })?;
            if let Some(accumulator) = &mut shard.accumulator
                && !resized.merge_from(accumulator)?
            {
                shard.flush()?;
            }
            shard.accumulator = Some(resized);
        }
        shard.unflushed_count += rows.len().max(block.entry_count());
        let (weights, has_negative_weights) =
            self.weights.read::<T::Counter>(rows.clone(), !is_unencoded)?;
        // The kernel for unencoded labels prefetches both label columns and the weights itself.
        let columns = self.prefetch_columns.iter().skip(if is_unencoded {
            2 + usize::from(self.stats.weighted)
        } else {
            0
        });
        let prefetcher =
            Prefetcher::new(columns.filter_map(|column| column.locate_address(rows.end)));
        let batch = WeightedBlock {
            block,
            groups: shard.codes.groups.codes(rows.len())?,
            weights,
            has_negative_weights,
            prefetcher,
        };
        shard.accumulator.as_mut().expect("the accumulator was allocated above").add(batch)
    }

    fn is_full(&self) -> bool {
        let ShardResult { accumulator, unflushed_count, counts, .. } = &self.shard;
        // A flush costs O(size of `counts`), so it is amortized over at least that many entries.
        let max_sparse_entries =
            self.schedule.flush_entries.max(counts.as_ref().map_or(0, Merge::estimate_merge_cost));
        *unflushed_count >= self.schedule.flush_rows
            || accumulator
                .as_ref()
                .is_some_and(|accumulator| accumulator.sparse_entry_count() >= max_sparse_entries)
    }
}

impl<'a, T: Accumulator> Worker for CountWorker<'a, '_, T> {
    type Output = ShardResult<'a, T>;

    fn process(&mut self, rows: Range<usize>) -> Result<()> {
        for mut block in threads::split_into_blocks(rows, self.schedule.block_rows) {
            block.start += self.count_rows(block.clone(), ReadMode::Unencoded)?;
            if !block.is_empty() {
                self.count_rows(block, ReadMode::Encoded)?;
            }
            if self.is_full() {
                Trace::record_path(CodePath::FrequentFlushes);
                self.shard.flush()?;
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<ShardResult<'a, T>> {
        // An accumulator that will not be merged directly is flushed here, in parallel.
        let mut shard = self.shard;
        let has_shareable_codes =
            shard.codes.classes.has_shareable_codes() && shard.codes.groups.has_shareable_codes();
        if !(has_shareable_codes && shard.accumulator.as_mut().is_some_and(T::prepare_merge)) {
            shard.flush()?;
            // Many shards may be waiting to be merged, so the unused codes are freed now.
            shard.codes = Codes { classes: Vocabulary::default(), groups: Groups::new(&[], &[]) };
        }
        Ok(shard)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::column::{NumberType, Numbers, StoredNumbers, Strided, Values};
    use crate::count::table::CellTable;
    use crate::count::{Job, WeightedCount};
    use crate::encode::LabelPolicy;
    use crate::error::Argument;
    use crate::label::Label;
    use crate::source::{InputFormat, MultilabelMode, SourceInput, choose_source};

    /// Enough work for three shards, with a partial last block.
    const ROW_COUNT: usize = 3 * threads::WORK_PER_THREAD + 1001;
    const THREAD_COUNTS: [usize; 2] = [1, 3];

    /// The row count and the weight of each (key, truth, prediction).
    type CellMap = BTreeMap<(Option<Label>, Label, Label), (u64, f64)>;

    struct TestInput {
        truth: Vec<i64>,
        pred: Vec<i64>,
        keys: Option<Vec<i64>>,
        weights: Option<Vec<f64>>,
    }

    /// Returns pseudorandom values in `0..4`.
    fn make_labels(seed: u64) -> Vec<i64> {
        let mut state = seed;
        let next_label = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 62) as i64
        };
        std::iter::repeat_with(next_label).take(ROW_COUNT).collect()
    }

    /// Returns `make_labels(seed)`, with `new_label_count` more labels in the second half. They
    /// are too far apart for a dense range, so each gets its code when it first occurs.
    fn make_late_labels(seed: u64, new_label_count: usize) -> Vec<i64> {
        let mut labels = make_labels(seed);
        let step = ROW_COUNT / 2 / new_label_count;
        for index in 0..new_label_count {
            labels[ROW_COUNT / 2 + index * step + seed as usize] = (index as i64 + 1) << 32;
        }
        labels
    }

    /// Returns multiples of 0.25, whose sums are exact in any order.
    fn make_weights() -> Vec<f64> {
        (0..ROW_COUNT).map(|row| (row % 7) as f64 / 4.0).collect()
    }

    fn make_column<T: bytemuck::Pod + Send + Sync>(
        name: Argument,
        number_type: NumberType,
        values: &[T],
    ) -> Column {
        let stored = StoredNumbers::new(number_type, Strided::from_vec(values.to_vec()));
        Column::from_values(values.len(), Values::Numbers(Numbers::Stored(stored))).with_name(name)
    }

    fn make_job(label_columns: [Column; 2], weights: Option<&[f64]>) -> Job {
        let inputs =
            label_columns.map(|values| SourceInput { values, format: InputFormat::Unwrapped });
        let policy = LabelPolicy::default();
        let source = choose_source(inputs.into(), MultilabelMode::Infer, &policy, &[]).unwrap();
        let weight =
            weights.map(|weights| make_column(Argument::SampleWeight, NumberType::F64, weights));
        Job::new(source, weight).unwrap()
    }

    impl TestInput {
        fn new(truth: Vec<i64>, pred: Vec<i64>) -> Self {
            Self { truth, pred, keys: None, weights: None }
        }

        fn with_late_labels(new_label_count: usize) -> Self {
            Self::new(make_late_labels(1, new_label_count), make_late_labels(2, new_label_count))
        }

        fn to_job(&self) -> Job {
            let truth = make_column(Argument::YTrue, NumberType::I64, &self.truth);
            let pred = make_column(Argument::YPred, NumberType::I64, &self.pred);
            let keys =
                self.keys.iter().map(|keys| make_column(Argument::By, NumberType::I64, keys));
            make_job([truth, pred], self.weights.as_deref()).with_keys(keys.collect()).unwrap()
        }

        fn compute_expected_cells(&self) -> CellMap {
            let mut cells = CellMap::new();
            for row in 0..ROW_COUNT {
                let key = self.keys.as_ref().map(|keys| Label::Int(keys[row]));
                let cell = (key, Label::Int(self.truth[row]), Label::Int(self.pred[row]));
                let (row_count, weight) = cells.entry(cell).or_default();
                *row_count += 1;
                *weight += self.weights.as_ref().map_or(1.0, |weights| weights[row]);
            }
            cells
        }
    }

    fn count_cells(job: &Job, thread_count: usize) -> CellMap {
        let counts = job.count(true, Threads(thread_count)).unwrap();
        assert_eq!(counts.totals.counted.row_count, ROW_COUNT as u64);
        let get_label = |code: u32| counts.labels[code as usize - 1].clone();
        let entries = counts.entries().map(|(cell, weighted_count)| {
            let key = counts.groups.get(cell.group as usize).first().cloned();
            (
                (key, get_label(cell.truth), get_label(cell.pred)),
                (weighted_count.row_count, weighted_count.value()),
            )
        });
        let cells: CellMap = entries.collect();
        assert_eq!(cells.len(), counts.entries().len(), "duplicate cells");
        cells
    }

    /// Returns the `[tp, fn, fp]` weights of each label.
    fn compute_expected_sums(cells: &CellMap) -> Vec<(Label, [f64; 3])> {
        let mut sums = BTreeMap::<Label, [f64; 3]>::new();
        for ((_, truth, pred), &(_, weight)) in cells {
            sums.entry(truth.clone()).or_default()[usize::from(truth != pred)] += weight;
            if truth != pred {
                sums.entry(pred.clone()).or_default()[2] += weight;
            }
        }
        sums.into_iter().collect()
    }

    fn count_sums(job: &Job, thread_count: usize) -> Vec<(Label, [f64; 3])> {
        let sums = job.count_class_sums(Threads(thread_count)).unwrap();
        let get_weights = |class| sums.get_class_counts(class).map(WeightedCount::value);
        sums.labels.iter().cloned().zip((0..sums.labels.len()).map(get_weights)).collect()
    }

    fn assert_counts_match(input: &TestInput) {
        let (job, expected_cells) = (input.to_job(), input.compute_expected_cells());
        let expected_sums = compute_expected_sums(&expected_cells);
        for thread_count in THREAD_COUNTS {
            assert_eq!(count_cells(&job, thread_count), expected_cells, "{thread_count} threads");
            assert_eq!(count_sums(&job, thread_count), expected_sums, "{thread_count} threads");
        }
    }

    /// Returns the number of resizes in a single-threaded count of an unweighted `input`.
    fn count_resizes(input: &TestInput) -> usize {
        let (job, allocation_count) = (input.to_job(), AtomicUsize::new(0));
        let stats = InputStats { keeps_cells: true, ..job.compute_stats() };
        let make_accumulator = |stats| {
            allocation_count.fetch_add(1, Relaxed);
            CellTable::<u32>::new(job.source.kind(), stats)
        };
        count_source(job.to_driver_input(stats), Threads(1), make_accumulator).unwrap();
        allocation_count.into_inner() - 1
    }

    fn assert_error_location(job: &Job, argument: Argument, row: usize) {
        for thread_count in THREAD_COUNTS {
            let error = job.count(true, Threads(thread_count)).unwrap_err();
            let actual = error.location().map(|location| (location.argument, location.row));
            assert_eq!(actual, Some((argument, Some(row))), "{thread_count} threads: {error:?}");
        }
    }

    #[test]
    fn count_matches_naive_count() {
        let input = TestInput::new(make_labels(1), make_labels(2));
        assert_eq!(count_resizes(&input), 0);
        assert_counts_match(&input);
    }

    #[test]
    fn count_resizes_accumulator_for_late_labels() {
        // 3000 labels exceed the size limit of a dense table, so the layout changes too.
        for new_label_count in [20, 3000] {
            let input = TestInput::with_late_labels(new_label_count);
            assert!(count_resizes(&input) > 0);
            assert_counts_match(&input);
        }
    }

    #[test]
    fn count_resizes_accumulator_for_late_keys() {
        let keys = Some(make_late_labels(3, 50));
        let input = TestInput { keys, ..TestInput::new(make_labels(1), make_labels(2)) };
        assert!(count_resizes(&input) > 0);
        assert_counts_match(&input);
    }

    #[test]
    fn count_matches_naive_count_with_keys_and_weights() {
        for new_label_count in [20, 3000] {
            for (has_keys, has_weights) in [(true, false), (false, true), (true, true)] {
                assert_counts_match(&TestInput {
                    keys: has_keys.then(|| make_late_labels(3, 50)),
                    weights: has_weights.then(make_weights),
                    ..TestInput::with_late_labels(new_label_count)
                });
            }
        }
    }

    #[test]
    fn count_reports_row_of_first_invalid_label() {
        for invalid_row in [0, ROW_COUNT / 2 + 7, ROW_COUNT - 1] {
            let mut pred: Vec<_> = make_labels(2).into_iter().map(|label| label as f64).collect();
            pred[ROW_COUNT - 1] = 0.5;
            pred[invalid_row] = 0.5;
            let truth = make_column(Argument::YTrue, NumberType::I64, &make_labels(1));
            let pred = make_column(Argument::YPred, NumberType::F64, &pred);
            assert_error_location(&make_job([truth, pred], None), Argument::YPred, invalid_row);
        }
    }

    #[test]
    fn count_reports_row_of_invalid_frequency() {
        let invalid_row = ROW_COUNT - 100;
        let mut frequencies = vec![2.0; ROW_COUNT];
        frequencies[invalid_row] = -1.0;
        let weight = make_column(Argument::Frequency, NumberType::F64, &frequencies);
        let source = TestInput::new(make_labels(1), make_labels(2)).to_job().source;
        let job = Job::new(source, Some(weight)).unwrap();
        assert_error_location(&job, Argument::Frequency, invalid_row);
    }
}
