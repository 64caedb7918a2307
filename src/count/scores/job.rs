//! A job that counts rows by score, with the accumulator that suits the caller and the input.

use std::sync::Arc;

use super::accumulator::{ScoreAccumulator, ScoreSelection};
use super::bin_counter::BinCounter;
use super::counts::{MAX_SCORE_COUNT, ScoreCounts};
use super::partitions::PartitionedRows;
use super::pivots::{PivotCounters, Pivots};
use crate::column::Column;
use crate::count::accumulator::Accumulator;
use crate::count::batch_counter::{BatchCounter, ShardPool};
use crate::count::driver::{self, DriverInput};
use crate::count::job::Job;
use crate::error::Result;
use crate::kernel::counter::WeightedCounter;
use crate::source::ScoreSource;
use crate::strategy::{
    Environment, InputStats, ScoreMethod, choose_buffered_row_count, choose_partition_count,
    choose_score_method, should_count_by_pivots,
};
use crate::threads::Threads;

/// The cost of sorting or searching for one row, in the unit of `InputStats::row_cost`.
const ORDERING_COST: usize = 8;

const BOUNDED: ScoreSelection = ScoreSelection::All { bounded: true };

/// All rows of a job, in the form that was fastest to produce.
pub enum SortedScores {
    Counts(ScoreCounts),
    Partitions(PartitionedRows),
}

#[derive(Clone)]
pub struct ScoreJob {
    pub job: Job,
    pub scores: Arc<ScoreSource>,
    /// A sorted sample of the scores.
    pub sample: Vec<f64>,
    pub method: ScoreMethod,
}

impl ScoreJob {
    pub fn new(scores: ScoreSource, weight: Option<Column>) -> Result<Self> {
        scores.truth.validate_same_shape(&scores.scores)?;
        scores.policy.validate_label_kind(std::slice::from_ref(&scores.positive_label))?;
        let scores = Arc::new(scores);
        Ok(Self::from_job(Job::new(scores.clone(), weight)?, scores))
    }

    /// See `CountBatch::with_columns`.
    pub(super) fn with_columns(&self, columns: Vec<Column>) -> Result<Self> {
        let (positive_label, policy) =
            (self.scores.positive_label.clone(), self.scores.policy.clone());
        let make_source = |truth, scores| Ok(ScoreSource { truth, scores, positive_label, policy });
        self.job.with_columns(columns, make_source).map(|(job, scores)| Self::from_job(job, scores))
    }

    fn from_job(job: Job, scores: Arc<ScoreSource>) -> Self {
        let sample = scores.sample_scores();
        let unique_count = sample.chunk_by(|a, b| a == b).filter(|ties| ties.len() == 1).count();
        let tied_fraction = 1.0 - unique_count as f32 / sample.len().max(1) as f32;
        Self {
            method: choose_score_method(
                InputStats { tied_fraction, ..job.compute_stats() },
                Environment::current(),
            ),
            job,
            scores,
            sample,
        }
    }

    pub fn count(&self, selection: ScoreSelection, threads: Threads) -> Result<ScoreCounts> {
        match self.sort(selection, threads)? {
            SortedScores::Counts(counts) => counts.validate(),
            SortedScores::Partitions(rows) => rows.to_counts(threads),
        }
    }

    /// Counts all rows into bounded counts.
    pub fn count_bounded(&self, threads: Threads) -> Result<ScoreCounts> {
        let (input, empty_counts) =
            (self.to_driver_input(BOUNDED), self.make_empty_counts(BOUNDED));
        match choose_buffered_row_count(input.stats, self.method, Environment::current()) {
            None => self.count(BOUNDED, threads),
            Some(row_count) => count_rows(input, threads, &empty_counts, || {
                Ok(BinCounter::new(&empty_counts, row_count))
            }),
        }
    }

    /// Returns a counter of batches like this one, whose labels must be those of `empty_counts`.
    pub(super) fn make_batch_counter(
        &self,
        empty_counts: ScoreCounts,
    ) -> Result<Box<dyn BatchCounter<ScoreCounts>>> {
        let (job, label) = (&self.job, empty_counts.positive_label.clone());
        let hashes_ties = self.method == ScoreMethod::HashTies;
        let stats = job.compute_stats();
        Ok(match choose_buffered_row_count(stats, self.method, Environment::current()) {
            Some(row_count) => Box::new(ShardPool::new(job, label, move |_| {
                Ok(BinCounter::new(&empty_counts, row_count))
            })?),
            None if stats.weighted => Box::new(ShardPool::new(job, label, move |_| {
                ScoreAccumulator::<WeightedCounter>::new(BOUNDED, hashes_ties, false, &empty_counts)
            })?),
            None => Box::new(ShardPool::new(job, label, move |_| {
                ScoreAccumulator::<u32>::new(BOUNDED, hashes_ties, false, &empty_counts)
            })?),
        })
    }

    /// Same as `sort` of all rows, but the negative rows between two positive rows may share a
    /// score.
    pub fn sort_for_areas(&self, threads: Threads) -> Result<SortedScores> {
        let all_rows = ScoreSelection::All { bounded: false };
        let input = self.to_driver_input(all_rows);
        let estimate_fraction = || self.scores.estimate_positive_fraction();
        if !should_count_by_pivots(
            input.stats,
            self.method,
            estimate_fraction,
            Environment::current(),
        ) {
            return self.sort(all_rows, threads);
        }
        let unweighted = Self { job: Job { weight: None, ..self.job.clone() }, ..self.clone() };
        let pivots =
            Pivots::new(&unweighted.count(ScoreSelection::Positives, threads)?, &self.sample)?;
        let input = DriverInput { extra_slot_count: pivots.counter_count(), ..input };
        let empty_counts = &self.make_empty_counts(all_rows);
        let counts = match self.job.weight {
            None => count_rows(input, threads, empty_counts, || {
                PivotCounters::<u32>::new(&pivots, empty_counts)
            }),
            Some(_) => count_rows(input, threads, empty_counts, || {
                PivotCounters::<WeightedCounter>::new(&pivots, empty_counts)
            }),
        };
        counts.map(SortedScores::Counts)
    }

    fn make_empty_counts(&self, selection: ScoreSelection) -> ScoreCounts {
        let bounded = matches!(selection, ScoreSelection::All { bounded: true });
        ScoreCounts::empty(self.scores.positive_label.clone(), bounded)
    }

    fn to_driver_input(&self, selection: ScoreSelection) -> DriverInput<'_> {
        let input = self.job.to_driver_input(self.job.compute_stats());
        let ScoreSelection::All { bounded } = selection else {
            return input;
        };
        // Weighted shards are sorted separately and merged on one thread, so they should be few.
        let extra_slot_count = match self.method {
            _ if !input.stats.weighted => 0,
            ScoreMethod::HashTies => 0,
            _ if bounded => MAX_SCORE_COUNT.min(input.stats.row_count / 8),
            _ => input.stats.row_count / 8,
        };
        let stats = InputStats { row_cost: input.stats.row_cost + ORDERING_COST, ..input.stats };
        DriverInput { stats, extra_slot_count, ..input }
    }

    pub fn sort(&self, selection: ScoreSelection, threads: Threads) -> Result<SortedScores> {
        let input = self.to_driver_input(selection);
        let empty_counts = &self.make_empty_counts(selection);
        let hashes_ties =
            matches!(selection, ScoreSelection::All { .. }) && self.method == ScoreMethod::HashTies;
        let has_frequencies = self.job.has_frequencies();
        // Partitions keep all rows, so bounded counts cannot use them.
        let partition_count =
            choose_partition_count(input.stats, self.method, Environment::current())
                .filter(|_| matches!(selection, ScoreSelection::All { bounded: false }));
        let counts = match self.job.weight {
            None if let Some(partition_count) = partition_count => {
                let no_rows =
                    PartitionedRows::new(&self.sample, partition_count, empty_counts.clone());
                let mut result = driver::count_source(input, threads, |_| Ok(no_rows.clone()))?;
                if let Some((rows, _)) = result.get_unflushed_accumulator() {
                    return Ok(SortedScores::Partitions(std::mem::replace(rows, no_rows)));
                }
                Ok(result.into_counts()?.unwrap_or_else(|| empty_counts.clone()))
            }
            None => count_rows(input, threads, empty_counts, || {
                ScoreAccumulator::<u32>::new(selection, hashes_ties, false, empty_counts)
            }),
            Some(_) => count_rows(input, threads, empty_counts, || {
                ScoreAccumulator::<WeightedCounter>::new(
                    selection,
                    hashes_ties,
                    has_frequencies,
                    empty_counts,
                )
            }),
        };
        counts.map(SortedScores::Counts)
    }
}

/// Returns the counts of all rows of `input`, or `empty_counts` if it has none.
fn count_rows<T: Accumulator<Counts = ScoreCounts>>(
    input: DriverInput,
    threads: Threads,
    empty_counts: &ScoreCounts,
    make_accumulator: impl Fn() -> Result<T> + Sync,
) -> Result<ScoreCounts> {
    let counts = driver::count_source(input, threads, |_| make_accumulator())?.into_counts()?;
    Ok(counts.unwrap_or_else(|| empty_counts.clone()))
}
