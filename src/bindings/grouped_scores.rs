//! The native state of `SliceScoreCounts`, and the thresholds of all groups.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;

use super::execution::{ThreadsOption, run_single_threaded};
use super::options::PyLabelPolicy;
use super::score_counts::PyScoreCounts;
use super::shared_counts::SharedCounts;
use super::{keys, labels};
use crate::count::Merge;
use crate::count::scores::{GroupedScoreCounts, ScoreCounts, ScoreState};
use crate::count::serialization::make_invalid_counts_error;
use crate::encode::LabelPolicy;
use crate::error::Result;
use crate::label::Label;
use crate::memory;
use crate::metric::group_thresholds::{self, GroupThresholds};
use crate::metric::threshold::ThresholdObjective;

/// For each group, its threshold, score, precision, recall and bound; and the negative label.
pub type PyGroupThresholds<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyAny>);

/// A group without a result has the threshold infinity, and NaN in the other fields.
pub fn convert_thresholds(py: Python, results: GroupThresholds) -> PyResult<PyGroupThresholds> {
    let negative_label = results.iter().flatten().find_map(|result| result.negative_label.clone());
    let rows = memory::collect(results.into_iter().map(|result| match result {
        Some(best) => [best.threshold, best.score, best.precision, best.recall, best.bound],
        None => [f64::INFINITY, f64::NAN, f64::NAN, f64::NAN, f64::NAN],
    }))?;
    let shape = [rows.len(), 5];
    let table = PyArray1::from_vec(py, rows.into_flattened()).reshape(shape)?;
    Ok((table, labels::to_object(py, &negative_label.unwrap_or(Label::Null))?))
}

/// Its methods on keys and batches are those of `Matrix`.
#[pyclass(frozen, name = "GroupedScoreCounts", module = "fbeta._core")]
pub struct PyGroupedScoreCounts(pub(super) Arc<SharedCounts<ScoreState<GroupedScoreCounts>>>);

impl From<ScoreState<GroupedScoreCounts>> for PyGroupedScoreCounts {
    fn from(state: ScoreState<GroupedScoreCounts>) -> Self {
        Self(SharedCounts::new(Arc::new(state)))
    }
}

impl PyGroupedScoreCounts {
    fn get_policy(&self) -> LabelPolicy {
        self.0.get_drained().policy.clone()
    }
}

#[pymethods]
impl PyGroupedScoreCounts {
    /// Creates counts in which group `i` has `counts[i]`, and element `i` of each of the `keys`.
    #[new]
    fn new(
        pos_label: &Bound<PyAny>,
        policy: &PyLabelPolicy,
        max_total_bins: usize,
        keys: Vec<Bound<PyAny>>,
        counts: Vec<PyRef<PyScoreCounts>>,
    ) -> PyResult<Self> {
        let (py, keys) = (pos_label.py(), keys::parse_keys(&keys)?);
        let template = ScoreCounts::empty(labels::parse_label(pos_label, "pos_label")?, true);
        let counts = memory::try_collect(counts.iter().map(|counts| counts.compact_counts(py)))?;
        let has_other_label =
            counts.iter().any(|counts| counts.positive_label != template.positive_label);
        if has_other_label
            || keys.labels.len() != counts.len() * keys.width
            || (keys.width == 0 && !counts.is_empty())
        {
            return Err(make_invalid_counts_error().into());
        }
        let empty_counts = GroupedScoreCounts::empty(template, keys.width, max_total_bins);
        Ok(ScoreState::new(empty_counts.with_unsorted_groups(&keys, &counts)?, policy.0.clone())?
            .into())
    }

    #[getter]
    fn pos_label<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        labels::to_object(py, self.0.get_drained().get_positive_label())
    }

    #[getter]
    fn policy(&self) -> PyLabelPolicy {
        PyLabelPolicy(self.get_policy())
    }

    #[getter]
    fn row_count(&self, py: Python) -> Result<u64> {
        Ok(self.0.get(py)?.counts.totals.counted.row_count)
    }

    fn validate_not_empty(&self, py: Python) -> Result<()> {
        self.0.get(py)?.counts.totals.validate_not_empty(false)
    }

    fn copy(&self, py: Python) -> Result<Self> {
        Ok(Self(SharedCounts::new(self.0.get(py)?)))
    }

    fn merge_from(&self, py: Python, other: &Self) -> Result<()> {
        self.0.merge_from(py, &*other.0.get(py)?)
    }

    fn finish_streaming(&self, py: Python, threads: ThreadsOption) -> Result<()> {
        threads.run(py, usize::MAX, |threads| self.0.finish_streaming(threads))
    }

    #[getter]
    fn group_count(&self, py: Python) -> Result<usize> {
        Ok(self.0.compact_counts(py)?.counts.len())
    }

    fn get_key_column<'py>(
        &self,
        py: Python<'py>,
        key_index: usize,
        as_objects: bool,
    ) -> PyResult<keys::KeyArrays<'py>> {
        keys::keys_to_arrays(py, &self.0.compact_counts(py)?.groups, key_index, as_objects)
    }

    fn regroup(&self, py: Python, keys: Vec<Bound<PyAny>>) -> PyResult<Self> {
        let counts = self.0.compact_counts(py)?;
        let keys = keys::parse_new_keys(&keys, &counts.groups)?;
        let regrouped = run_single_threaded(py, counts.estimate_merge_cost(), || {
            counts.empty_like().with_unsorted_groups(&keys, &counts.counts)
        });
        Ok(ScoreState::new(regrouped?, self.get_policy())?.into())
    }

    fn select_group(&self, py: Python, index: usize) -> Result<PyScoreCounts> {
        let counts = self.0.compact_counts(py)?.counts.get(index).cloned();
        PyScoreCounts::from_counts(counts.ok_or_else(make_invalid_counts_error)?, self.get_policy())
    }

    /// Returns the sum of all groups.
    fn compute_total(&self, py: Python) -> Result<PyScoreCounts> {
        let counts = self.0.compact_counts(py)?;
        let total =
            run_single_threaded(py, counts.estimate_merge_cost(), || counts.compute_total());
        PyScoreCounts::from_counts(Arc::new(total?), self.get_policy())
    }

    fn find_best<'py>(
        &self,
        py: Python<'py>,
        objective: ThresholdObjective,
        threads: ThreadsOption,
    ) -> PyResult<PyGroupThresholds<'py>> {
        let counts = self.0.compact_counts(py)?;
        let results = threads.run(py, counts.estimate_merge_cost(), |threads| {
            group_thresholds::find_best_by_group(&counts, objective, threads)
        });
        convert_thresholds(py, results?)
    }
}
