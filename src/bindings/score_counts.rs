//! The native state of `ScoreCounts`, and the thresholds and areas that it gives.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::execution::{ThreadsOption, run_single_threaded};
use super::labels;
use super::options::{self, PyLabelPolicy};
use super::shared_counts::SharedCounts;
use crate::count::scores::{Quantizer, ScoreCounts, ScoreState};
use crate::count::{Merge, TieredCounts};
use crate::encode::LabelPolicy;
use crate::error::Error;
use crate::label::Label;
use crate::memory;
use crate::metric::threshold::{self, ThresholdObjective, ThresholdResult};
use crate::metric::{area_bounds, auc};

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
    pub fn new(py: Python<'py>, result: ThresholdResult) -> PyResult<Self> {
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

#[pyclass(frozen, name = "ScoreCounts", module = "fbeta._core")]
pub struct PyScoreCounts(pub(super) Arc<SharedCounts<ScoreState<ScoreCounts>>>);

impl PyScoreCounts {
    pub fn from_counts(counts: Arc<ScoreCounts>, policy: LabelPolicy) -> Result<Self, Error> {
        let state = ScoreState { counts: TieredCounts::from_shared(counts)?, policy };
        Ok(Self(SharedCounts::new(Arc::new(state))))
    }

    pub fn compact_counts(&self, py: Python) -> Result<Arc<ScoreCounts>, Error> {
        self.0.compact_counts(py)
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
        Ok(Self::from_counts(Arc::new(counts), policy.0.clone())?)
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
        labels::to_object(py, self.0.get_drained().get_positive_label())
    }

    #[getter]
    fn policy(&self) -> PyLabelPolicy {
        PyLabelPolicy(self.0.get_drained().policy.clone())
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
    fn rows(&self, py: Python) -> Result<u64, Error> {
        Ok(self.0.get(py)?.counts.totals.counted.row_count)
    }

    #[getter]
    fn dropped(&self, py: Python) -> Result<u64, Error> {
        Ok(self.0.get(py)?.counts.totals.dropped_count)
    }

    fn __len__(&self, py: Python) -> Result<usize, Error> {
        Ok(self.compact_counts(py)?.keys.len())
    }

    #[getter]
    fn weighted(&self, py: Python) -> Result<bool, Error> {
        Ok(self.compact_counts(py)?.is_weighted())
    }

    fn copy(&self, py: Python) -> Result<Self, Error> {
        Ok(Self(SharedCounts::new(self.0.get(py)?)))
    }

    /// Merges the counts and options of `other` into `self`. On an error, `self` is unchanged.
    fn merge_from(&self, py: Python, other: &Self) -> Result<(), Error> {
        self.0.merge_from(py, &*other.0.get(py)?)
    }

    /// Completes the batches of `Batch.add_streaming`.
    fn finish_streaming(&self, py: Python, threads: ThreadsOption) -> Result<(), Error> {
        threads.run(py, usize::MAX, |threads| self.0.finish_streaming(threads))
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
                threshold::find_best(&counts, objective)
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
            threshold::compute_curve(&counts, objective.beta)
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
            auc::compute_cumulative_counts(&counts)
        })?
        .map(|values| PyArray1::from_vec(py, values)))
    }

    fn validate_not_empty(&self, py: Python) -> Result<(), Error> {
        self.0.get(py)?.counts.totals.validate_not_empty(false)
    }

    /// Whether no score is infinite.
    #[getter]
    fn is_finite(&self, py: Python) -> Result<bool, Error> {
        Ok(self.compact_counts(py)?.are_scores_finite())
    }

    /// Returns `[estimate, low, high]` for the ROC AUC and for the average precision.
    fn compute_area_bounds(&self, py: Python) -> Result<[[f64; 3]; 2], Error> {
        Ok(area_bounds::compute_area_bounds(&*self.compact_counts(py)?))
    }
}
