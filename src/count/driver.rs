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

use super::accumulator::{Accumulator, Codes, WeightedBlock};
use super::merge::Merge;
use super::shard::Shard;
use crate::column::Column;
use crate::encode::{Encoder, Groups, Vocabulary, Weights};
use crate::error::Result;
use crate::kernel::Prefetcher;
use crate::kernel::counter::Counter;
use crate::kernel::number::DenseRange;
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
pub fn count_source<T: Accumulator>(
    input: DriverInput,
    threads: Threads,
    make_accumulator: impl Fn(InputStats) -> Result<T> + Sync,
) -> Result<Shard<T>> {
    let ranges = DenseRanges::choose(input, input.stats, 0)?;
    let plan = CountPlan::new(input, ranges.estimate_stats(input.stats), &make_accumulator);
    let make_shard = || Ok(Shard::new(ranges.make_codes()));
    plan.count_in_parallel(threads, make_shard, Shard::prepare_merge, Shard::merge)
}

/// The dense ranges of the classes and of the keys, with which every thread's codes start.
pub(super) struct DenseRanges {
    classes: DenseRange,
    keys: Vec<DenseRange>,
    stats: InputStats,
}

impl DenseRanges {
    /// Chooses the ranges from a sample of `input`, for as many rows as `stats` has.
    /// If the sample has many rare labels, at least `label_count` are expected.
    pub fn choose(input: DriverInput, stats: InputStats, label_count: usize) -> Result<Self> {
        let classes = input.source.choose_dense_range(InputStats { label_count, ..stats })?;
        Ok(Self { classes, keys: Groups::choose_ranges(input.keys, stats.row_count)?, stats })
    }

    pub fn make_codes(&self) -> Codes {
        Codes {
            classes: Vocabulary::new(self.classes, self.stats),
            groups: Groups::new(&self.keys, self.stats.row_count),
        }
    }

    /// Returns `stats` with the numbers of codes that these ranges imply.
    pub fn estimate_stats(&self, stats: InputStats) -> InputStats {
        let key_count = self.keys.first().map_or(0, |range| range.len as usize);
        let code_count = 1 + self.classes.len as usize;
        InputStats { code_count, group_count: stats.group_count.max(key_count), ..stats }
    }
}

/// How the rows of one input are counted.
pub(super) struct CountPlan<'a, T> {
    input: DriverInput<'a>,
    /// The row count for which accumulators are chosen. It includes that of earlier batches.
    table_row_count: usize,
    schedule: SchedulePlan,
    /// The fast paths to try until there is an accumulator.
    paths: FastPaths,
    slot_count: usize,
    /// The input columns that are long enough to benefit from prefetching.
    prefetch_columns: Vec<&'a Column>,
    make_accumulator: &'a (dyn Fn(InputStats) -> Result<T> + Sync),
}

impl<'a, T: Accumulator> CountPlan<'a, T> {
    /// `table_stats` has the expected numbers of codes and rows of each accumulator.
    pub fn new(
        input: DriverInput<'a>,
        table_stats: InputStats,
        make_accumulator: &'a (dyn Fn(InputStats) -> Result<T> + Sync),
    ) -> Self {
        let (environment, row_count) = (Environment::current(), input.stats.row_count);
        let table = choose_table(table_stats, environment);
        let schedule = choose_schedule(input.stats, environment);
        let mut columns =
            if row_count > schedule.block_rows { input.source.columns() } else { Vec::new() };
        columns.retain(|column| column.len == row_count);
        // `count_rows` relies on this order: the source's columns, the weights, the keys.
        if !columns.is_empty() {
            columns.extend(input.weight.into_iter().chain(input.keys));
        }
        Self {
            input,
            table_row_count: table_stats.row_count,
            schedule,
            paths: choose_fast_paths(table_stats, table.layout, environment),
            // A row is added to at most three slots.
            slot_count: table.slot_count.min(3 * row_count) + input.extra_slot_count,
            prefetch_columns: columns,
            make_accumulator,
        }
    }

    /// Counts the rows into one result of `get_shard` for each shard of the rows. Each is passed to
    /// `finish_shard` on its thread, and the results are merged in order.
    pub fn count_in_parallel<R: Send>(
        &self,
        threads: Threads,
        get_shard: impl Fn() -> Result<Shard<T>> + Sync,
        finish_shard: impl Fn(Shard<T>) -> Result<R> + Sync,
        merge: impl Fn(R, R) -> Result<R>,
    ) -> Result<R> {
        // Floating-point sums depend on their order, so weighted input has fixed shards.
        let row_count = self.input.stats.row_count;
        let work = Work::new(row_count, self.schedule.row_cost, T::Counter::WEIGHTED);
        let work = Work { overhead: SLOT_COST * self.slot_count, ..work };
        if !work.is_small() && threads.0 > 1 {
            Trace::record_path(CodePath::Threads);
        }
        let make_worker = || {
            let counter = BlockCounter::new(self)?;
            Ok(CountWorker { counter, shard: get_shard()?, finish_shard: &finish_shard })
        };
        threads.fold(work, make_worker, merge)
    }

    /// Counts the rows as one block. All are validated before any is added to `shard`.
    pub fn count_atomically(&self, shard: &mut Shard<T>) -> Result<()> {
        let mut counter = BlockCounter::new(self)?;
        counter.flush_if_full(shard)?;
        counter.count_rows(shard, 0..self.input.stats.row_count, ReadMode::Encoded).map(drop)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ReadMode {
    /// The kernel reads the stored values. It stops at the first one that has no code.
    Unencoded,
    /// The reader encodes the values first, and all rows are counted.
    Encoded,
}

/// One thread's readers of the input columns.
struct BlockCounter<'a, T> {
    plan: &'a CountPlan<'a, T>,
    reader: Box<dyn Reader + 'a>,
    weights: Weights<'a>,
    keys: Vec<Encoder<'a>>,
}

impl<'a, T: Accumulator> BlockCounter<'a, T> {
    fn new(plan: &'a CountPlan<'a, T>) -> Result<Self> {
        let DriverInput { source, weight, keys, .. } = plan.input;
        let keys = keys.iter().map(Encoder::new).collect();
        Ok(Self {
            plan,
            reader: source.make_reader(plan.paths)?,
            weights: Weights::new(weight),
            keys,
        })
    }

    /// Counts a prefix of `rows` and returns its length.
    fn count_rows(
        &mut self,
        shard: &mut Shard<T>,
        rows: Range<usize>,
        mode: ReadMode,
    ) -> Result<usize> {
        let is_unencoded = mode == ReadMode::Unencoded;
        let Self { plan, reader, keys, .. } = self;
        let block = if is_unencoded {
            let paths = shard.accumulator.as_ref().map_or(plan.paths, T::paths);
            reader.read_unencoded(rows.clone(), &shard.codes.classes, paths)
        } else {
            Some(reader.read(rows.clone(), &mut shard.codes.classes)?)
        };
        let Some(block) = block else { return Ok(0) };
        shard.codes.groups.encode(keys, rows.start, rows.len())?;
        let code_count = shard.codes.classes.code_count();
        let group_count = shard.codes.groups.code_count().max(plan.input.stats.group_count);
        let stats = InputStats {
            code_count,
            group_count,
            row_count: plan.table_row_count,
            ..plan.input.stats
        };
        if let Some(stats) = shard
            .accumulator
            .as_ref()
            .map_or(Some(stats), |accumulator| accumulator.compute_resize(stats))
        {
            let mut resized = (plan.make_accumulator)(InputStats {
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
        let columns = plan.prefetch_columns.iter().skip(if is_unencoded {
            2 + usize::from(stats.weighted)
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

    fn flush_if_full(&self, shard: &mut Shard<T>) -> Result<()> {
        let (Shard { accumulator, unflushed_count, counts, .. }, schedule) =
            (&*shard, self.plan.schedule);
        // A flush costs O(size of `counts`), so it is amortized over at least that many entries.
        let max_sparse_entries =
            schedule.flush_entries.max(counts.as_ref().map_or(0, Merge::estimate_merge_cost));
        let sparse_entry_count = accumulator.as_ref().map_or(0, T::sparse_entry_count);
        if *unflushed_count >= schedule.flush_rows || sparse_entry_count >= max_sparse_entries {
            Trace::record_path(CodePath::FrequentFlushes);
            shard.flush()?;
        }
        Ok(())
    }
}

struct CountWorker<'a, T: Accumulator, F> {
    counter: BlockCounter<'a, T>,
    shard: Shard<T>,
    finish_shard: &'a F,
}

impl<T: Accumulator, R: Send, F: Fn(Shard<T>) -> Result<R>> Worker for CountWorker<'_, T, F> {
    type Output = R;

    fn process(&mut self, rows: Range<usize>) -> Result<()> {
        let Self { counter, shard, .. } = self;
        for mut block in threads::split_into_blocks(rows, counter.plan.schedule.block_rows) {
            block.start += counter.count_rows(shard, block.clone(), ReadMode::Unencoded)?;
            if !block.is_empty() {
                counter.count_rows(shard, block, ReadMode::Encoded)?;
            }
            counter.flush_if_full(shard)?;
        }
        Ok(())
    }

    fn finish(self) -> Result<R> {
        (self.finish_shard)(self.shard)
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
