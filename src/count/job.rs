//! A counting job: a source, with weights and keys aligned to its rows.

use std::sync::Arc;

use super::accumulator::Accumulator;
use super::class_sums::ClassSums;
use super::counts::Counts;
use super::driver::{self, DriverInput};
use super::shard::Shard;
use super::table::CellTable;
use super::weighted_count::Totals;
use crate::column::{Chunk, Column, Rounding, RowShape, Values};
use crate::error::{Argument, Result};
use crate::kernel::counter::{Counter, WeightedCounter};
use crate::kernel::{convert, get_level};
use crate::label::Label;
use crate::memory::Scratch;
use crate::source::Source;
use crate::strategy::{
    Environment, FastPaths, InputStats, choose_fast_paths, choose_schedule, choose_table,
};
use crate::threads::Threads;

const MAX_ORDINARY_WEIGHT: f64 = 1e250;

#[derive(Clone)]
pub struct Job {
    pub source: Arc<dyn Source>,
    /// Sample weights or frequencies; `Column::name` distinguishes them.
    pub weight: Option<Column>,
    pub keys: Vec<Column>,
}

impl Job {
    pub fn new(source: Arc<dyn Source>, weight: Option<Column>) -> Result<Self> {
        let job = Self { source, weight: None, keys: Vec::new() };
        Ok(Self { weight: weight.map(|weight| job.align_column(weight)).transpose()?, ..job })
    }

    pub fn with_keys(&self, keys: Vec<Column>) -> Result<Self> {
        Ok(Self {
            keys: keys.into_iter().map(|key| self.align_column(key)).collect::<Result<_>>()?,
            ..self.clone()
        })
    }

    /// Returns a job like this one, of `columns` in the order of this one's: two that `make_source`
    /// takes, any weights, and the keys.
    pub(super) fn with_columns<T: Source + 'static>(
        &self,
        mut columns: Vec<Column>,
        make_source: impl FnOnce(Column, Column) -> Result<T>,
    ) -> Result<(Self, Arc<T>)> {
        let originals = self.source.columns().into_iter().chain(&self.weight).chain(&self.keys);
        for (column, original) in columns.iter_mut().zip(originals) {
            (column.name, column.empty_string_is_missing) =
                (original.name, original.empty_string_is_missing);
        }
        let mut columns = columns.into_iter();
        let mut take_column = || columns.next().unwrap_or_default();
        let source = Arc::new(make_source(take_column(), take_column())?);
        let job = Self::new(source.clone(), self.weight.as_ref().map(|_| take_column()))?;
        Ok((job.with_keys(columns.collect())?, source))
    }

    /// Broadcasts `column` to one value per counted row. It may have one value per image.
    fn align_column(&self, column: Column) -> Result<Column> {
        let column = if self.source.elements().is_some_and(Column::is_ragged) {
            column
        } else {
            column.into_dense()?
        };
        if let Some(elements) = self.source.elements() {
            return column.squeeze().broadcast_to(elements);
        }
        let (truth, row_count) = (self.source.columns()[0], self.source.row_count());
        let shape = match truth.dimensions() {
            [pixel_dimensions @ .., _]
                if pixel_dimensions.len() > 1 && pixel_dimensions[0] != row_count =>
            {
                pixel_dimensions.to_vec()
            }
            _ => vec![row_count],
        };
        column.squeeze().broadcast_to(&Column::new(
            vec![Chunk::new(row_count, Values::Nulls, None)],
            RowShape::from_dimensions(shape),
        ))
    }

    /// Returns the number of rows to count. For masks, each pixel is a row.
    pub fn row_count(&self) -> usize {
        self.source.elements().map_or_else(|| self.source.row_count(), |elements| elements.len)
    }

    pub fn has_frequencies(&self) -> bool {
        self.weight.as_ref().is_some_and(|weight| weight.name == Argument::Frequency)
    }

    /// Returns whether the weights, if any, are sample weights that are neither negative nor large
    /// enough for any number of batches to overflow.
    pub fn has_ordinary_weights(&self) -> bool {
        let mut scratch = Scratch::default();
        self.weight.as_ref().is_none_or(|weight| {
            let values = weight.read_floats(0..weight.len, Rounding::Nearest, &mut scratch);
            !self.has_frequencies()
                && values.is_ok_and(|values| {
                    convert::are_all_non_negative_finite(get_level(), values)
                        && convert::are_all_within(get_level(), values, MAX_ORDINARY_WEIGHT)
                })
        })
    }

    pub fn contains_objects(&self) -> bool {
        self.source
            .columns()
            .into_iter()
            .chain(&self.weight)
            .chain(&self.keys)
            .any(Column::contains_objects)
    }

    pub fn compute_stats(&self) -> InputStats {
        let stats = InputStats {
            row_count: self.row_count(),
            group_count: 1 + self.keys.len().min(1),
            multilabel: self.source.kind().is_multilabel(),
            weighted: self.weight.is_some(),
            has_wide_labels: self
                .source
                .elements()
                .and_then(Column::number_type)
                .is_some_and(|number_type| number_type.is_wide_integer()),
            ..InputStats::default()
        };
        let paths = if stats.multilabel {
            let environment = Environment::current();
            choose_fast_paths(stats, choose_table(stats, environment).layout, environment)
        } else {
            FastPaths::default()
        };
        let extra_column_cost = self
            .weight
            .iter()
            .chain(&self.keys)
            .map(|column| column.read_cost() + 1)
            .sum::<usize>();
        InputStats { row_cost: self.source.estimate_row_cost(paths) + extra_column_cost, ..stats }
    }

    /// Returns the estimated cost of counting, in units of one stored number read.
    pub fn estimate_work(&self) -> usize {
        let stats = self.compute_stats();
        stats.row_count.saturating_mul(choose_schedule(stats, Environment::current()).row_cost)
    }

    pub(super) fn to_driver_input(&self, stats: InputStats) -> DriverInput<'_> {
        DriverInput {
            source: &*self.source,
            weight: self.weight.as_ref(),
            keys: &self.keys,
            stats,
            extra_slot_count: 0,
        }
    }

    /// Counts all rows. If `keeps_cells` is false, a misclassified row may be stored as an unpaired
    /// false negative and an unpaired false positive.
    pub fn count(&self, keeps_cells: bool, threads: Threads) -> Result<Counts> {
        self.count_into(InputStats { keeps_cells, ..self.compute_stats() }, threads)
    }

    /// Returns the tp, fn and fp of each class, over all groups.
    pub fn count_class_sums(&self, threads: Threads) -> Result<ClassSums> {
        self.count_into(self.compute_stats(), threads)
    }

    fn count_into<R: FromShard>(&self, stats: InputStats, threads: Threads) -> Result<R> {
        match self.to_memory_order().map(|transposed| transposed.run_driver(stats, threads)) {
            // Count again untransposed, to report the first invalid value in the caller's order.
            Some(Err(error)) if error.location().is_some() => self.run_driver(stats, threads),
            None => self.run_driver(stats, threads),
            Some(result) => result,
        }
    }

    /// Returns this job transposed so that masks are read sequentially, or `None` unless the same
    /// transposition applies to all columns.
    fn to_memory_order(&self) -> Option<Self> {
        let (source, order) = self.source.to_memory_order().filter(|_| self.keys.is_empty())?;
        let weight =
            self.weight.as_ref().map_or(Some(None), |weight| weight.transpose(&order).map(Some))?;
        Some(Self { source: source.into(), weight, keys: Vec::new() })
    }

    fn run_driver<R: FromShard>(&self, stats: InputStats, threads: Threads) -> Result<R> {
        let (input, kind) = (self.to_driver_input(stats), self.source.kind());
        match self.weight {
            None => R::from_shard(
                self,
                driver::count_source(input, threads, |stats| CellTable::<u32>::new(kind, stats))?,
            ),
            Some(_) => R::from_shard(
                self,
                driver::count_source(input, threads, |stats| {
                    CellTable::<WeightedCounter>::new(kind, stats)
                })?,
            ),
        }
    }

    /// Rejects `totals` that overflowed, and an `ignore` whose type cannot equal any of `labels`.
    fn validate_result(&self, totals: Totals, labels: &[Label]) -> Result<()> {
        totals.validate()?;
        self.source.label_policy().map_or(Ok(()), |policy| policy.validate_label_kind(labels))
    }
}

/// Conversion from the merged result of all shards to the output of a job.
trait FromShard: Sized {
    fn from_shard<A: Counter>(job: &Job, result: Shard<CellTable<A>>) -> Result<Self>;
}

impl FromShard for Counts {
    fn from_shard<A: Counter>(job: &Job, result: Shard<CellTable<A>>) -> Result<Self> {
        let counts =
            result.into_counts()?.unwrap_or_else(|| Self::empty(job.source.kind(), job.keys.len()));
        job.validate_result(counts.totals, &counts.labels)?;
        if job.has_frequencies() { counts.weights_to_rows() } else { Ok(counts) }
    }
}

impl FromShard for ClassSums {
    fn from_shard<A: Counter>(job: &Job, mut result: Shard<CellTable<A>>) -> Result<Self> {
        // With very many classes, building the cell list would take as long as counting.
        let table = result.get_unflushed_accumulator().filter(|_| !job.has_frequencies());
        match table.and_then(|(table, codes)| table.read_class_sums(codes)).transpose()? {
            Some(sums) => job.validate_result(sums.totals, &sums.labels).map(|()| sums),
            None => Counts::from_shard(job, result)?.compute_class_sums(),
        }
    }
}
