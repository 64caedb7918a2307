//! Python bindings for the statistics of the release gate.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::count_input::PyCountInput;
use super::errors::make_value_error;
use super::execution::ThreadsOption;
use super::labels;
use super::request::{LabelMapping, ScoreOptions};
use crate::count::matrix::MatrixOptions;
use crate::error::Result;
use crate::memory;
use crate::metric::Averaging;
use crate::metric::gate::{Comparer, ComparisonFamily, PairedRows, TestOptions};
use crate::threads::Threads;

/// Extracts the tuple `(margin, z_score, min_rows)`.
impl FromPyObject<'_, '_> for TestOptions {
    type Error = PyErr;

    fn extract(tuple: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        tuple.extract().map(|(margin, z_score, min_rows)| Self { margin, z_score, min_rows })
    }
}

#[pyclass(frozen, name = "PairedRows", module = "fbeta._core")]
pub struct PyPairedRows {
    rows: PairedRows,
    options: MatrixOptions,
    threads: ThreadsOption,
}

#[pymethods]
impl PyPairedRows {
    /// Counts an `input` that has two predictions.
    #[new]
    fn new(py: Python, input: &PyCountInput) -> PyResult<Self> {
        let jobs = input.jobs.as_array().ok_or_else(|| make_value_error("pred_b is absent", ""))?;
        let rows = input.run_jobs(py, |threads| PairedRows::new(jobs, threads))?;
        Ok(Self { rows, options: input.options.clone(), threads: input.threads })
    }

    fn list_changes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray1<i8>>> {
        Ok(PyArray1::from_vec(py, self.rows.list_changes()?))
    }

    fn list_answered_rows<'py>(
        &self,
        py: Python<'py>,
        valid_classes: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let classes = valid_classes.map(|classes| labels::parse_labels(&classes, "labels"));
        Ok(PyArray1::from_vec(py, self.rows.list_answered_rows(classes.transpose()?.as_deref())?))
    }

    /// Compares the models on each slice. `slices` and `clusters` have an index for each row.
    fn compare_slices(
        &self,
        py: Python,
        score_options: ScoreOptions,
        test_options: TestOptions,
        clusters: Option<PyReadonlyArray1<u32>>,
        slices: PyReadonlyArray1<u32>,
        slice_count: usize,
    ) -> PyResult<PyComparisonFamily> {
        let slices = self.copy_indices(&slices)?;
        self.run_comparer(py, &score_options, test_options, clusters, |comparer, threads| {
            comparer.compare_slices(&slices, slice_count, threads).map(PyComparisonFamily)
        })
    }

    /// Returns the scored classes, and compares the models on each.
    fn compare_classes<'py>(
        &self,
        py: Python<'py>,
        score_options: ScoreOptions,
        test_options: TestOptions,
        clusters: Option<PyReadonlyArray1<u32>>,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, PyComparisonFamily)> {
        let (classes, family) =
            self.run_comparer(py, &score_options, test_options, clusters, |comparer, threads| {
                comparer.compare_classes(threads)
            })?;
        let label_mapping = LabelMapping::from_column_names(&self.options.names);
        let classes = classes.iter().map(|class| label_mapping.to_object(py, class));
        Ok((classes.collect::<PyResult<_>>()?, PyComparisonFamily(family)))
    }
}

impl PyPairedRows {
    fn copy_indices(&self, indices: &PyReadonlyArray1<u32>) -> PyResult<Vec<u32>> {
        match indices.as_slice()? {
            indices if indices.len() == self.rows.row_count() => Ok(memory::copy_slice(indices)?),
            _ => Err(make_value_error("by or cluster does not have one key for each row", "")),
        }
    }

    fn run_comparer<T: Send>(
        &self,
        py: Python,
        score_options: &ScoreOptions,
        test_options: TestOptions,
        clusters: Option<PyReadonlyArray1<u32>>,
        run: impl FnOnce(Comparer, Threads) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (rows, clusters) = (&self.rows, clusters.map(|indices| self.copy_indices(&indices)));
        let clusters = clusters.transpose()?;
        let mut label_mapping = LabelMapping::from_column_names(&self.options.names);
        let request = score_options.to_request(&rows.classes, &mut label_mapping)?;
        let context = label_mapping.make_context(rows.kind, &rows.classes, &self.options.policy);
        let plan = request.make_plan(context)?;
        let has_given_classes = request.labels.is_some() || request.average == Averaging::Binary;
        let comparer =
            Comparer::new(rows, clusters.as_deref(), &plan, has_given_classes, test_options)?;
        Ok(self.threads.run(py, usize::MAX, |threads| run(comparer, threads))?)
    }
}

#[pyclass(frozen, name = "ComparisonFamily", module = "fbeta._core")]
pub struct PyComparisonFamily(ComparisonFamily);

#[pymethods]
impl PyComparisonFamily {
    /// Returns a row for each comparison: its rows, two scores, two bounds, statistic and p-value,
    /// and 1 if the scores are the share of rows without a false positive.
    fn to_array<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let rows = memory::collect(self.0.comparisons.iter().map(|comparison| {
            let ([baseline, candidate], [low, high]) = (comparison.scores, comparison.bounds);
            let (statistic, p_value) = (comparison.statistic, comparison.p_value);
            let is_share = f64::from(comparison.is_false_positive_share);
            [comparison.row_count, baseline, candidate, low, high, statistic, p_value, is_share]
        }))?;
        PyArray1::from_vec(py, rows.into_flattened()).reshape([self.0.comparisons.len(), 8])
    }

    /// Returns, for each of `statistics`, a bound on the probability that a tested comparison of
    /// exchangeable models reaches it.
    fn compute_tails<'py>(
        &self,
        py: Python<'py>,
        statistics: PyReadonlyArray1<f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let tails = statistics.as_slice()?.iter().map(|&value| self.0.tails.get_tail(value));
        Ok(PyArray1::from_vec(py, memory::collect(tails)?))
    }
}
