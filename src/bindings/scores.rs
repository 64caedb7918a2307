//! Python bindings for threshold search and ranking metrics, on input rows and on `ScoreCounts`.

use std::sync::{Arc, OnceLock};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::execution::{ThreadsOption, run_single_threaded};
use super::options::{self, PyLabelPolicy};
use super::{input, labels};
use crate::count::scores::{
    CounterPool, Quantizer, ScoreCounts, ScoreJob, ScoreSelection, SortedScores,
};
use crate::count::{Merge, TieredCounts};
use crate::encode::LabelPolicy;
use crate::error::{Argument, Error};
use crate::label::Label;
use crate::memory;
use crate::metric::threshold::{self, ThresholdObjective, ThresholdResult};
use crate::metric::{area_bounds, auc};
use crate::source::{Indicators, ScoreSource};
use crate::threads::Threads;

/// The fields of saved score counts other than their entries, as a dict with the saved keys.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct ScoreCountsHeader<'py> {
    pos_label: Bound<'py, PyAny>,
    negative: Option<Bound<'py, PyAny>>,
    pooled_bits: u32,
    symmetric: bool,
    dropped: u64,
}

/// A `ThresholdResult` as a dict.
#[derive(IntoPyObject)]
pub struct PyThresholdResult<'py> {
    threshold: f64,
    score: f64,
    precision: f64,
    recall: f64,
    bound: f64,
    neg_label: Bound<'py, PyAny>,
}

impl<'py> PyThresholdResult<'py> {
    fn new(py: Python<'py>, result: ThresholdResult) -> PyResult<Self> {
        let ThresholdResult { threshold, score, precision, recall, bound, negative_label } = result;
        let neg_label = labels::to_object(py, &negative_label.unwrap_or(Label::Null))?;
        Ok(Self { threshold, score, precision, recall, bound, neg_label })
    }
}

type PyFloatArray<'py> = Bound<'py, PyArray1<f64>>;

/// Extracts the tuple `(beta, min_precision, min_recall)`.
impl FromPyObject<'_, '_> for ThresholdObjective {
    type Error = PyErr;

    fn extract(tuple: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (beta, min_precision, min_recall): (Bound<PyAny>, _, _) = tuple.extract()?;
        Ok(Self { beta: options::parse_beta(&beta)?, minimums: [min_precision, min_recall] })
    }
}

#[pyclass(frozen, name = "ScoreInput", module = "fbeta._core")]
pub struct PyScoreInput {
    score_job: ScoreJob,
    /// The caller's policy. After `split`, the job has another, which drops the rows that
    /// `split` gave a missing label.
    policy: LabelPolicy,
    threads: ThreadsOption,
}

impl PyScoreInput {
    fn run_job<T: Send>(
        &self,
        py: Python,
        task: impl FnOnce(&ScoreJob, Threads) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let jobs = std::slice::from_ref(&self.score_job.job);
        self.threads.run_jobs(py, jobs, |threads| task(&self.score_job, threads))
    }
}

#[pymethods]
impl PyScoreInput {
    #[new]
    fn new(
        y_true: &Bound<PyAny>,
        y_score: &Bound<PyAny>,
        pos_label: &Bound<PyAny>,
        weight: Option<(Bound<PyAny>, Argument)>,
        policy: &PyLabelPolicy,
        threads: ThreadsOption,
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
        Ok(Self { score_job: ScoreJob::new(scores, weight)?, policy: policy.0.clone(), threads })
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

    /// Splits the rows by `groups`, one code per row. Returns `(code, input)` for each distinct
    /// code.
    fn split(
        &self,
        py: Python,
        groups: PyReadonlyArray1<u32>,
        rows_before: Option<usize>,
    ) -> PyResult<Vec<(u32, Self)>> {
        let groups = groups.as_slice()?;
        let jobs = self.run_job(py, |job, _| job.split(groups));
        let jobs = jobs.map_err(|error| error.offset_row(rows_before))?.into_iter();
        Ok(jobs
            .map(|(group, score_job)| {
                (group, Self { score_job, policy: self.policy.clone(), ..*self })
            })
            .collect())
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
    /// distinct values. With a `pool`, rows may be missing until it is drained into the result.
    #[pyo3(signature = (bounded, rows_before=Some(0), pool=None))]
    fn count_scores(
        &self,
        py: Python,
        bounded: bool,
        rows_before: Option<usize>,
        pool: Option<&PyCounterPool>,
    ) -> Result<PyScoreCounts, Error> {
        let counts = self.run_job(py, |job, threads| match pool {
            _ if !bounded => job.count(ScoreSelection::All { bounded }, threads),
            Some(PyCounterPool(pool)) => job.count_into_pool(pool, threads),
            None => {
                let pool = CounterPool::default();
                pool.drain_into(job.count_into_pool(&pool, threads)?, threads)
            }
        });
        let counts = counts.map_err(|error| error.offset_row(rows_before))?;
        Ok(PyScoreCounts::from_tiers(TieredCounts::new(counts)?, self.policy.clone()))
    }
}

/// Holds the rows of many batches, so that each batch need not be sorted and merged.
#[derive(Default)]
#[pyclass(frozen, name = "CounterPool", module = "fbeta._core")]
pub struct PyCounterPool(CounterPool);

#[pymethods]
impl PyCounterPool {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Empties this pool, and returns the sum of its rows and `counts`.
    fn drain_into(
        &self,
        py: Python,
        counts: &PyScoreCounts,
        threads: ThreadsOption,
    ) -> Result<PyScoreCounts, Error> {
        let compacted = counts.compact_counts(py)?.clone();
        let total = threads.run(py, usize::MAX, |threads| self.0.drain_into(compacted, threads))?;
        Ok(PyScoreCounts::from_tiers(TieredCounts::new(total)?, counts.policy.clone()))
    }
}

#[pyclass(frozen, name = "ScoreCounts", module = "fbeta._core")]
pub struct PyScoreCounts {
    tiers: TieredCounts<ScoreCounts>,
    /// The merge of all tiers, computed on first use.
    compacted: OnceLock<Arc<ScoreCounts>>,
    policy: LabelPolicy,
}

impl PyScoreCounts {
    fn from_tiers(tiers: TieredCounts<ScoreCounts>, policy: LabelPolicy) -> Self {
        Self { tiers, compacted: OnceLock::new(), policy }
    }

    fn compact_counts(&self, py: Python) -> Result<&ScoreCounts, Error> {
        if let Some(counts) = self.compacted.get() {
            return Ok(counts);
        }
        let tiers =
            run_single_threaded(py, self.tiers.estimate_merge_cost(), || self.tiers.compact())?;
        Ok(self.compacted.get_or_init(|| tiers.tiers()[0].clone()))
    }

    fn has_class(&self, label: &Label) -> bool {
        let mut tiers = self.tiers.tiers().iter();
        tiers.any(|tier| {
            tier.positive_label == *label || tier.negative_label.as_ref() == Some(label)
        })
    }
}

#[pymethods]
impl PyScoreCounts {
    /// Builds bounded counts from the results of `get_header`, `to_entries` and `get_mixed_bins`.
    #[new]
    fn new(
        header: ScoreCountsHeader,
        policy: &PyLabelPolicy,
        scores: PyReadonlyArray1<f64>,
        row_counts: PyReadonlyArray1<i64>,
        weights: Option<PyReadonlyArray1<f64>>,
        mixed_bins: PyReadonlyArray1<bool>,
    ) -> PyResult<Self> {
        let mut empty_counts =
            ScoreCounts::empty(labels::parse_label(&header.pos_label, "pos_label")?, true);
        empty_counts.negative_label =
            header.negative.map(|label| labels::parse_label(&label, "negative")).transpose()?;
        empty_counts.quantizer =
            Some(Quantizer { discarded_bits: header.pooled_bits, is_symmetric: header.symmetric });
        empty_counts.dropped_count = header.dropped;
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let counts = empty_counts.deserialize_entries(
            scores.as_slice()?,
            row_counts.as_slice()?,
            weights,
            mixed_bins.as_slice()?,
        )?;
        Ok(Self::from_tiers(TieredCounts::new(counts)?, policy.0.clone()))
    }

    fn get_header<'py>(&self, py: Python<'py>) -> PyResult<ScoreCountsHeader<'py>> {
        let counts = self.compact_counts(py)?;
        let quantizer = counts.quantizer.unwrap_or(Quantizer::EXACT);
        let negative = counts.negative_label.as_ref().map(|label| labels::to_object(py, label));
        Ok(ScoreCountsHeader {
            pos_label: self.pos_label(py)?,
            negative: negative.transpose()?,
            pooled_bits: quantizer.discarded_bits,
            symmetric: quantizer.is_symmetric,
            dropped: counts.dropped_count,
        })
    }

    #[getter]
    fn pos_label<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        labels::to_object(py, &self.tiers.tiers()[0].positive_label)
    }

    #[getter]
    fn policy(&self) -> PyLabelPolicy {
        PyLabelPolicy(self.policy.clone())
    }

    /// Returns the scores, and the row counts and weights from
    /// `ScoreCounts::serialize_weighted_counts`.
    fn to_entries<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(PyFloatArray<'py>, Bound<'py, PyArray1<i64>>, Option<PyFloatArray<'py>>)> {
        let counts = self.compact_counts(py)?;
        let (row_counts, weights) = counts.serialize_weighted_counts()?;
        Ok((
            PyArray1::from_vec(py, memory::collect(counts.scores())?),
            PyArray1::from_vec(py, row_counts),
            weights.map(|weights| PyArray1::from_vec(py, weights)),
        ))
    }

    /// Returns whether each bin has several distinct scores, or an empty array for exact counts.
    fn get_mixed_bins<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray1<bool>>, Error> {
        Ok(PyArray1::from_vec(py, memory::copy_slice(&self.compact_counts(py)?.mixed_bins)?))
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.tiers.totals.counted.row_count
    }

    #[getter]
    fn dropped(&self) -> u64 {
        self.tiers.totals.dropped_count
    }

    fn __len__(&self, py: Python) -> Result<usize, Error> {
        Ok(self.compact_counts(py)?.keys.len())
    }

    #[getter]
    fn weighted(&self) -> bool {
        self.tiers.tiers().iter().any(|tier| tier.is_weighted())
    }

    /// Quantizes to `max_bin_count` entries if there are more or, with `allows_excess`, over 1.5
    /// times as many, so that repeated merges rarely quantize.
    fn quantize(
        &self,
        py: Python,
        max_bin_count: usize,
        allows_excess: bool,
    ) -> Result<Self, Error> {
        let mut tiers = self.tiers.clone();
        if tiers.tiers().iter().map(|tier| tier.keys.len()).sum::<usize>()
            > max_bin_count + usize::from(allows_excess) * max_bin_count / 2
        {
            tiers =
                TieredCounts::new(self.compact_counts(py)?.clone().quantize_to(max_bin_count)?)?;
        }
        Ok(Self::from_tiers(tiers, self.policy.clone()))
    }

    fn merge(&self, py: Python, other: &Self) -> Result<Self, Error> {
        let tiers = run_single_threaded(py, other.tiers.estimate_merge_cost(), || {
            self.tiers.merge(&other.tiers)
        })?;
        let is_class = |label: &Label| self.has_class(label) || other.has_class(label);
        Ok(Self::from_tiers(tiers, self.policy.merge(&other.policy, is_class)?))
    }

    fn find_best<'py>(
        &self,
        py: Python<'py>,
        objective: ThresholdObjective,
    ) -> PyResult<PyThresholdResult<'py>> {
        let counts = self.compact_counts(py)?;
        PyThresholdResult::new(
            py,
            run_single_threaded(py, counts.estimate_merge_cost(), || {
                threshold::find_best(counts, objective)
            })?,
        )
    }

    /// Returns `[thresholds, fbeta, precision, recall]`.
    fn compute_curve<'py>(
        &self,
        py: Python<'py>,
        objective: ThresholdObjective,
    ) -> Result<[PyFloatArray<'py>; 4], Error> {
        let counts = self.compact_counts(py)?;
        Ok(run_single_threaded(py, counts.estimate_merge_cost(), || {
            threshold::compute_curve(counts, objective.beta)
        })?
        .map(|values| PyArray1::from_vec(py, values)))
    }

    /// Returns `[scores, negatives, positives]`.
    fn compute_cumulative_counts<'py>(
        &self,
        py: Python<'py>,
    ) -> Result<[PyFloatArray<'py>; 3], Error> {
        let counts = self.compact_counts(py)?;
        Ok(run_single_threaded(py, counts.estimate_merge_cost(), || {
            auc::compute_cumulative_counts(counts)
        })?
        .map(|values| PyArray1::from_vec(py, values)))
    }

    fn validate_not_empty(&self) -> Result<(), Error> {
        self.tiers.totals.validate_not_empty(false)
    }

    /// Whether no score is infinite.
    #[getter]
    fn is_finite(&self, py: Python) -> Result<bool, Error> {
        Ok(self.compact_counts(py)?.are_scores_finite())
    }

    /// Returns `[estimate, low, high]` for the ROC AUC and for the average precision.
    fn compute_area_bounds(&self, py: Python) -> Result<[[f64; 3]; 2], Error> {
        Ok(area_bounds::compute_area_bounds(self.compact_counts(py)?))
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
