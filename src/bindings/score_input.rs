//! The aligned truth and scores of one call, and the searches that read them.

use std::sync::Arc;

use pyo3::prelude::*;

use super::batch::PyBatch;
use super::execution::{ThreadsOption, resolve_thread_count};
use super::group_index::PyGroupIndex;
use super::grouped_scores::{PyGroupThresholds, PyGroupedScoreCounts, convert_thresholds};
use super::options::PyLabelPolicy;
use super::score_counts::{PyScoreCounts, PyThresholdResult};
use super::{input, labels};
use crate::count::CountBatch;
use crate::count::scores::{GroupedScoreBatch, ScoreBatch, ScoreJob, ScoreSelection, SortedScores};
use crate::encode::RowGroups;
use crate::error::{Argument, Error};
use crate::metric::threshold::{self, ThresholdObjective};
use crate::metric::{auc, group_thresholds};
use crate::source::{Indicators, ScoreSource};
use crate::threads::Threads;

#[pyclass(frozen, name = "ScoreInput", module = "fbeta._core")]
pub struct PyScoreInput {
    pub score_job: ScoreJob,
    pub threads: ThreadsOption,
    /// See `PyCountInput::rows_before`.
    pub rows_before: Option<usize>,
}

impl PyScoreInput {
    fn run_job<T: Send>(
        &self,
        py: Python,
        task: impl FnOnce(&ScoreJob, Threads) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let jobs = std::slice::from_ref(&self.score_job.job);
        let result = self.threads.run_jobs(py, jobs, |threads| task(&self.score_job, threads));
        result.map_err(|error| error.offset_row(self.rows_before))
    }
}

#[pymethods]
impl PyScoreInput {
    #[new]
    #[pyo3(signature = (y_true, y_score, pos_label, weight, policy, threads, rows_before=Some(0)))]
    fn new(
        y_true: &Bound<PyAny>,
        y_score: &Bound<PyAny>,
        pos_label: &Bound<PyAny>,
        weight: Option<(Bound<PyAny>, Argument)>,
        policy: &PyLabelPolicy,
        threads: ThreadsOption,
        rows_before: Option<usize>,
    ) -> PyResult<Self> {
        let [truth, scores] =
            [(y_true, Argument::YTrue), (y_score, Argument::YScore)].map(|(argument, name)| {
                PyResult::Ok(input::extract_column(argument, name)?.into_dense()?.squeeze())
            });
        let scores = ScoreSource {
            truth: truth?,
            scores: scores?,
            positive_label: labels::parse_label(pos_label, "pos_label")?,
            policy: policy.0.clone(),
        };
        let weight =
            weight.map(|(weight, name)| input::extract_column(&weight, name)).transpose()?;
        Ok(Self { score_job: ScoreJob::new(scores, weight)?, threads, rows_before })
    }

    fn find_best<'py>(
        &self,
        py: Python<'py>,
        objective: ThresholdObjective,
    ) -> PyResult<PyThresholdResult<'py>> {
        let result =
            self.run_job(py, |job, threads| threshold::find_best_in_rows(job, objective, threads));
        PyThresholdResult::new(py, result?)
    }

    /// Returns these rows as a batch for `counts`: `ScoreCounts`, or with keys `GroupedScoreCounts`.
    fn bind_batch(&self, counts: &Bound<PyAny>) -> PyResult<PyBatch> {
        let Self { threads, rows_before, .. } = *self;
        let score_job = self.score_job.clone();
        if let Ok(counts) = counts.cast::<PyScoreCounts>() {
            return Ok(PyBatch::new(&counts.get().0, ScoreBatch(score_job), threads, rows_before));
        }
        let counts = &counts.cast::<PyGroupedScoreCounts>()?.get().0;
        let batch = GroupedScoreBatch {
            score_job,
            max_total_bins: Some(counts.get_drained().counts.tiers()[0].max_total_bins),
            flush_threads: Threads(resolve_thread_count(threads)?),
        };
        Ok(PyBatch::new(counts, batch, threads, rows_before))
    }

    /// Returns this input grouped by `keys`. `name` is their argument name for error messages.
    fn with_keys(&self, keys: Vec<Bound<PyAny>>, name: Argument) -> PyResult<Self> {
        let keys = keys.iter().map(|key| input::extract_column(key, name));
        let job = self.score_job.job.with_keys(keys.collect::<PyResult<_>>()?)?;
        Ok(Self { score_job: ScoreJob { job, ..self.score_job.clone() }, ..*self })
    }

    /// Returns the groups of input that has keys, with one row each, and the best threshold of each.
    fn find_best_by_group<'py>(
        &self,
        py: Python<'py>,
        objective: ThresholdObjective,
    ) -> PyResult<(PyGroupIndex, PyGroupThresholds<'py>)> {
        let (groups, results) = self.run_job(py, |job, threads| {
            group_thresholds::find_best_in_rows_by_group(job, objective, threads)
        })?;
        let indices = crate::memory::collect(0..groups.count() as u32)?;
        let index = PyGroupIndex::from_rows(RowGroups { groups, indices })?;
        Ok((index, convert_thresholds(py, results)?))
    }

    /// Counts input that has keys. With `max_total_bins`, the groups share that many entries.
    fn count_by_group(
        &self,
        py: Python,
        max_total_bins: Option<usize>,
    ) -> Result<PyGroupedScoreCounts, Error> {
        let state = self.run_job(py, |job, threads| {
            GroupedScoreBatch { score_job: job.clone(), max_total_bins, flush_threads: threads }
                .count(threads)
        });
        state.map(PyGroupedScoreCounts::from)
    }

    /// Returns the result of `auc::compute_areas`, and whether every score is finite.
    fn compute_areas(&self, py: Python) -> Result<([f64; 4], bool), Error> {
        self.run_job(py, |job, threads| match job.sort_for_areas(threads)? {
            SortedScores::Partitions(rows) => auc::compute_partitioned_areas(&rows, threads),
            SortedScores::Counts(counts) => {
                if counts.is_weighted() {
                    counts.compute_validated_totals()?.validate_not_empty(false)?;
                }
                Ok((auc::compute_areas(&counts), counts.are_scores_finite()))
            }
        })
    }

    /// Counts the rows by score. If `bounded`, scores are quantized once there are too many
    /// distinct values.
    fn count_scores(&self, py: Python, bounded: bool) -> Result<PyScoreCounts, Error> {
        let counts = self.run_job(py, |job, threads| match bounded {
            true => job.count_bounded(threads),
            false => job.count(ScoreSelection::All { bounded }, threads),
        })?;
        PyScoreCounts::from_counts(Arc::new(counts), self.score_job.scores.policy.clone())
    }
}

/// Returns the value that marks a label as present in the dense indicator matrix `y_true`.
#[pyfunction]
pub fn find_positive_indicator(y_true: &Bound<PyAny>, policy: &PyLabelPolicy) -> PyResult<f64> {
    let values = input::extract_column(y_true, Argument::YTrue)?.into_dense()?;
    let shape = [values.len, 1];
    let [_, present_value] =
        Indicators::new(values, None, shape, &policy.0)?.absent_and_present_values;
    Ok(present_value.unwrap_or(1.0))
}
