//! The native state of a `ConfusionMatrix`, a `MultilabelConfusionMatrix` or `Slices`.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::bootstrap::PySample;
use super::class_sums::PyClassSums;
use super::dense_matrix::build_dense_matrix;
use super::execution::{ThreadsOption, run_single_threaded};
use super::options::PyLabelPolicy;
use super::request::{LabelMapping, ScoreOptions};
use super::shared_counts::SharedCounts;
use super::{input, keys, labels};
use crate::column::RowShape;
use crate::count::matrix::{LabelBatch, Matrix, MatrixOptions};
use crate::count::serialization::{self, SerializedCounts};
use crate::count::{Counts, Job, Merge, WeightedCount};
use crate::error::{Argument, Result};
use crate::label;
use crate::memory;
use crate::metric::bootstrap_sample::BootstrapSample;
use crate::metric::group_intervals::compute_group_intervals;
use crate::metric::interval::BootstrapOptions;
use crate::metric::slices;
use crate::source::{LabelSource, SourceKind};

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// The classes and the arrays of `SerializedCounts`, which `from_entries` accepts.
#[pyclass(frozen, get_all, module = "fbeta._core")]
pub struct MatrixEntries {
    classes: Py<PyAny>,
    cells: Py<PyArray1<i64>>,
    weights: Option<Py<PyArray1<f64>>>,
    groups: Py<PyArray1<i64>>,
}

/// The first groups that have an undefined score to report, each with its undefined classes.
type UndefinedGroups<'py> = Vec<(usize, Bound<'py, PyAny>)>;

#[pyclass(frozen, name = "Matrix", module = "fbeta._core")]
pub struct PyMatrix(pub(super) Arc<SharedCounts<Matrix>>);

#[pymethods]
impl PyMatrix {
    /// Creates empty counts, grouped by `key_count` key columns (0 for an ungrouped matrix).
    #[new]
    #[pyo3(signature = (multilabel, labels, policy, masks, key_count=0, names=None))]
    fn new_empty(
        multilabel: bool,
        labels: Option<&Bound<PyAny>>,
        policy: &PyLabelPolicy,
        masks: bool,
        key_count: usize,
        names: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let [labels, names] = [labels, names].map(|argument| {
            argument
                .map(|values| labels::parse_distinct_labels(values, "labels").map(Arc::from))
                .transpose()
        });
        let options =
            MatrixOptions { labels: labels?, names: names?, policy: policy.0.clone(), masks };
        Ok(Self::new(
            Counts::empty(
                if multilabel { SourceKind::Indicators } else { SourceKind::Labels },
                key_count,
            ),
            options,
        )?)
    }

    #[getter]
    fn multilabel(&self) -> bool {
        self.get_drained().is_multilabel()
    }

    #[getter]
    fn weighted(&self, py: Python) -> Result<bool> {
        Ok(self.compact_counts(py)?.is_weighted())
    }

    #[getter]
    fn kind(&self, py: Python) -> Result<&'static str> {
        Ok(self.compact_counts(py)?.kind.name())
    }

    #[getter]
    fn row_count(&self, py: Python) -> Result<u64> {
        Ok(self.0.get(py)?.counts.totals.counted.row_count)
    }

    #[getter]
    fn dropped_count(&self, py: Python) -> Result<u64> {
        Ok(self.0.get(py)?.counts.totals.dropped_count)
    }

    /// The fixed labels, or else all classes.
    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.fixed_labels(py)?
            .map_or_else(|| labels::to_array(py, &self.compact_counts(py)?.labels), Ok)
    }

    #[getter]
    fn fixed_labels<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.get_drained()
            .options
            .labels
            .as_ref()
            .map(|labels| labels::to_array(py, labels))
            .transpose()
    }

    #[getter]
    fn names<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.get_drained()
            .options
            .names
            .as_ref()
            .map(|names| labels::to_array(py, names))
            .transpose()
    }

    #[getter]
    fn policy(&self) -> PyLabelPolicy {
        PyLabelPolicy(self.get_drained().options.policy.clone())
    }

    /// Whether a 2-D batch is a mask.
    #[getter]
    fn masks(&self) -> bool {
        self.get_drained().options.masks
    }

    fn copy(&self, py: Python) -> Result<Self> {
        Ok(Self(SharedCounts::new(self.0.get(py)?)))
    }

    /// Same as `Batch.try_add`, for 1-D arrays of unweighted labels and of key codes. It skips the
    /// alignment of arguments, which takes longer than counting a few hundred rows.
    #[pyo3(signature = (y_true, y_pred, keys=None))]
    fn try_add_arrays(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        keys: Option<&Bound<PyAny>>,
    ) -> Result<bool> {
        let extract = |values, name| {
            let column = input::extract_column(values, name).ok()?;
            (matches!(column.row_shape, RowShape::Flat) && !column.contains_objects())
                .then_some(column)
        };
        let make_batch = || {
            let policy = self.get_drained().options.policy.clone();
            let (truth, pred) =
                (extract(y_true, Argument::YTrue)?, extract(y_pred, Argument::YPred)?);
            let source = LabelSource::new(truth, pred, None, policy.clone()).ok()?;
            let mut job = Job::new(Arc::new(source), None).ok()?;
            if let Some(keys) = keys {
                job = job.with_keys(vec![extract(keys, Argument::By)?]).ok()?;
            }
            Some(LabelBatch { job, options: MatrixOptions { policy, ..MatrixOptions::default() } })
        };
        make_batch().map_or(Ok(false), |batch| self.0.try_add(y_true.py(), &batch))
    }

    /// Completes the batches of `Batch.add_streaming`.
    fn finish_streaming(&self, py: Python, threads: ThreadsOption) -> Result<()> {
        threads.run(py, usize::MAX, |threads| self.0.finish_streaming(threads))
    }

    /// Returns an error if the counts are empty and so cannot be scored. With `allow_dropped`,
    /// counts whose rows were all dropped are accepted.
    fn validate_not_empty(&self, py: Python, allow_dropped: bool) -> Result<()> {
        self.0.get(py)?.counts.totals.validate_not_empty(allow_dropped)
    }

    /// Merges the counts and options of `other` into `self`. On an error, `self` is unchanged.
    fn merge_from(&self, py: Python, other: &Self) -> Result<()> {
        self.0.merge_from(py, &*other.0.get(py)?)
    }

    /// Returns the sums of all classes, or, if `selected`, only those of the fixed labels.
    fn compute_class_sums(&self, py: Python, selected: bool) -> Result<PyClassSums> {
        let (counts, pending_sums) = self.0.read_without_drain(py)?;
        let options = &self.get_drained().options;
        let mut sums =
            run_single_threaded(py, counts.estimate_merge_cost(), || counts.compute_class_sums())?;
        if let Some(pending_sums) = pending_sums {
            sums = sums.merge(&pending_sums)?;
        }
        if let Some(labels) = options.labels.as_deref().filter(|_| selected) {
            sums = sums.select(memory::copy_slice(labels)?)?;
        }
        Ok(PyClassSums::new(sums, options))
    }

    /// Returns the dense matrix over `labels`, which defaults to the `labels` property. With
    /// `has_other_column`, an extra column counts predictions that are missing or not in `labels`.
    #[pyo3(signature = (labels, has_other_column=false))]
    fn to_dense<'py>(
        &self,
        py: Python<'py>,
        labels: Option<&Bound<'py, PyAny>>,
        has_other_column: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (counts, matrix) = (self.compact_counts(py)?, self.get_drained());
        let parsed_labels =
            labels.map(|labels| labels::parse_labels(labels, "labels")).transpose()?;
        let requested_labels = parsed_labels.as_deref().or(matrix.options.labels.as_deref());
        label::validate_same_kind(
            requested_labels.unwrap_or_default(),
            &counts.labels,
            "labels and the data",
        )?;
        match counts.is_weighted() {
            true => build_dense_matrix(
                py,
                &counts,
                requested_labels,
                has_other_column,
                WeightedCount::value,
            ),
            false => build_dense_matrix(py, &counts, requested_labels, has_other_column, |count| {
                count.row_count as i64
            }),
        }
    }

    /// Returns whether `self` and `other` have the same cells with the same counts.
    fn has_same_cells(&self, py: Python, other: &Self) -> Result<bool> {
        Ok(self.compact_counts(py)?.has_same_cells(&*other.compact_counts(py)?))
    }

    /// Serializes the counts to the arrays that `from_entries` accepts.
    fn to_entries(&self, py: Python) -> PyResult<MatrixEntries> {
        let counts = self.compact_counts(py)?;
        let SerializedCounts { integers, weights, groups } =
            run_single_threaded(py, counts.estimate_merge_cost(), || {
                SerializedCounts::from_counts(&counts)
            })?;
        Ok(MatrixEntries {
            classes: labels::to_array(py, &counts.labels)?.unbind(),
            cells: PyArray1::from_vec(py, integers).unbind(),
            weights: weights.map(|weights| PyArray1::from_vec(py, weights).unbind()),
            groups: PyArray1::from_vec(py, groups).unbind(),
        })
    }

    /// Deserializes the result of `to_entries`. The matrix has default options.
    #[staticmethod]
    #[pyo3(signature = (kind, classes, integers, weights, groups=None, keys=Vec::new()))]
    fn from_entries(
        kind: &str,
        classes: &Bound<PyAny>,
        integers: PyReadonlyArray1<i64>,
        weights: Option<PyReadonlyArray1<f64>>,
        groups: Option<PyReadonlyArray1<i64>>,
        keys: Vec<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let kind = SourceKind::ALL
            .into_iter()
            .find(|candidate| candidate.name() == kind && *candidate != SourceKind::Samplewise)
            .ok_or_else(serialization::make_invalid_counts_error)?;
        let labels = if classes.len()? == 0 {
            Vec::new()
        } else {
            labels::parse_distinct_labels(classes, "labels")?
        };
        let serialized = SerializedCounts {
            integers: memory::copy_slice(integers.as_slice()?)?,
            weights: weights
                .map(|array| PyResult::Ok(memory::copy_slice(array.as_slice()?)?))
                .transpose()?,
            groups: groups.map_or(Ok(Vec::new()), |array| {
                PyResult::Ok(memory::copy_slice(array.as_slice()?)?)
            })?,
        };
        let keys = keys::parse_keys(&keys)?;
        Ok(Self::new(
            run_single_threaded(classes.py(), serialized.integers.len(), || {
                serialized.to_counts(kind, keys, &labels)
            })?,
            MatrixOptions::default(),
        )?)
    }

    /// Returns a bootstrap sample whose resampling units are the groups, or the cells if there are
    /// no groups.
    fn to_sample(&self, py: Python) -> Result<PySample> {
        Ok(PySample {
            sample: BootstrapSample::from_counts(self.compact_counts(py)?)?,
            options: self.get_drained().options.clone(),
        })
    }

    #[getter]
    fn group_count(&self, py: Python) -> Result<usize> {
        Ok(self.compact_counts(py)?.groups.count())
    }

    /// Returns component `key_index` of every group's key, in the format of `keys::keys_to_arrays`.
    fn get_key_column<'py>(
        &self,
        py: Python<'py>,
        key_index: usize,
        as_objects: bool,
    ) -> PyResult<keys::KeyArrays<'py>> {
        keys::keys_to_arrays(py, &self.compact_counts(py)?.groups, key_index, as_objects)
    }

    /// Returns the counts with the group keys replaced by `keys`, which has one column per key
    /// component and one row per group. If `keys` is empty, the result is ungrouped.
    fn regroup(&self, py: Python, keys: Vec<Bound<PyAny>>) -> PyResult<Self> {
        let counts = self.compact_counts(py)?;
        let keys = keys::parse_new_keys(&keys, &counts.groups)?;
        Ok(Self::new(
            run_single_threaded(py, counts.estimate_merge_cost(), || counts.regroup(keys))?,
            self.get_drained().options.clone(),
        )?)
    }

    fn select_group(&self, py: Python, index: usize) -> Result<Self> {
        Self::new(self.compact_counts(py)?.select_group(index)?, self.get_drained().options.clone())
    }

    /// Returns the row count of each group.
    fn count_group_rows<'py>(&self, py: Python<'py>) -> Result<Array<'py, i64>> {
        let counts = self.compact_counts(py)?;
        let row_counts = counts
            .iter_group_ranges(0..counts.groups.count())
            .map(|entries| counts.compute_totals_in(entries).counted.row_count as i64);
        Ok(PyArray1::from_vec(py, memory::collect(row_counts)?))
    }

    /// Returns the lower and the upper bound of the interval around each of `scores`, which has one
    /// element per group. They are NaN where the score is.
    fn compute_group_intervals<'py>(
        &self,
        py: Python<'py>,
        score_options: ScoreOptions<'py>,
        scores: Vec<f64>,
        bootstrap_options: BootstrapOptions,
        threads: ThreadsOption,
    ) -> PyResult<Array<'py, f64>> {
        let (counts, matrix) = (self.compact_counts(py)?, self.get_drained());
        let mut label_mapping = LabelMapping::from_column_names(&matrix.options.names);
        let request = score_options.to_request(&counts.labels, &mut label_mapping)?;
        let context =
            label_mapping.make_context(counts.kind, &counts.labels, &matrix.options.policy);
        let bounds = threads.run(py, usize::MAX, |threads| {
            compute_group_intervals(&counts, &request, context, &scores, bootstrap_options, threads)
        })?;
        Ok(PyArray1::from_vec(py, bounds.into_flattened()))
    }

    /// Returns a flat array of each group's score, or of its per-class scores if `by_class`, and
    /// the groups whose score is undefined.
    fn score_groups<'py>(
        &self,
        py: Python<'py>,
        score_options: ScoreOptions<'py>,
        by_class: bool,
        threads: ThreadsOption,
    ) -> PyResult<(Array<'py, f64>, UndefinedGroups<'py>)> {
        let (counts, matrix) = (self.compact_counts(py)?, self.get_drained());
        let mut label_mapping = LabelMapping::from_column_names(&matrix.options.names);
        let request = score_options.to_request(&counts.labels, &mut label_mapping)?;
        let context =
            label_mapping.make_context(counts.kind, &counts.labels, &matrix.options.policy);
        let (scores, undefined_groups) =
            threads.run(py, 16 * counts.estimate_merge_cost(), |threads| {
                slices::score_groups(&counts, &request, context, by_class, threads)
            })?;
        let undefined_groups = undefined_groups
            .iter()
            .map(|(group, classes)| Ok((*group, labels::to_array(py, classes)?)));
        Ok((PyArray1::from_vec(py, scores), undefined_groups.collect::<PyResult<_>>()?))
    }
}

impl PyMatrix {
    pub fn new(counts: Counts, options: MatrixOptions) -> Result<Self> {
        Ok(Self(SharedCounts::new(Arc::new(Matrix::new(counts, options)?))))
    }

    /// Returns a state that has the current options and kind, but may lack the latest batches.
    fn get_drained(&self) -> Arc<Matrix> {
        self.0.get_drained()
    }

    pub fn compact_counts(&self, py: Python) -> Result<Arc<Counts>> {
        self.0.compact_counts(py)
    }
}
