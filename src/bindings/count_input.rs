//! The aligned input columns of one call, and the methods that count them.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::batch::PyBatch;
use super::bootstrap::PySample;
use super::class_sums::PyClassSums;
use super::execution::ThreadsOption;
use super::matrix::PyMatrix;
use super::options::PyLabelPolicy;
use super::request::LabelMapping;
use super::{column, input, labels};
use crate::count::Job;
use crate::count::matrix::{LabelBatch, MatrixOptions};
use crate::error::{Argument, Result};
use crate::metric::bootstrap_sample::BootstrapSample;
use crate::source::samplewise::SamplewiseSource;
use crate::source::{self, MultilabelMode, SourceKind, synthetic_keys};
use crate::threads::Threads;

#[pyclass(frozen, name = "CountInput", module = "fbeta._core")]
pub struct PyCountInput {
    /// One job per model.
    pub jobs: Vec<Job>,
    pub options: MatrixOptions,
    pub threads: ThreadsOption,
    /// The number of stream rows before this batch, for the row index in error messages. `None` if
    /// the caller cannot identify a row by its index.
    pub rows_before: Option<usize>,
}

#[pymethods]
impl PyCountInput {
    /// `inputs` is `(y_true, y_pred)` or `(y_true, pred_a, pred_b)`. `weight` is the weight column
    /// and its argument name.
    #[new]
    #[pyo3(signature = (
        inputs, weight, policy, multilabel, threads, rows_before=Some(0), names=None
    ))]
    fn new(
        inputs: &Bound<PyTuple>,
        weight: Option<(Bound<PyAny>, Argument)>,
        policy: &PyLabelPolicy,
        multilabel: MultilabelMode,
        threads: ThreadsOption,
        rows_before: Option<usize>,
        names: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        use Argument::*;
        let arguments =
            if inputs.len() == 2 { &[YTrue, YPred][..] } else { &[YTrue, PredA, PredB] };
        let inputs = inputs
            .iter()
            .zip(arguments)
            .map(|(argument, &name)| input::extract_input(&argument, name))
            .collect::<PyResult<Vec<_>>>()?;
        let weight =
            weight.map(|(weight, name)| input::extract_column(&weight, name)).transpose()?;
        let names = names
            .map(|names| labels::parse_distinct_labels(names, "the frame's columns"))
            .transpose()?
            .map(Arc::from);
        let mut options = MatrixOptions {
            labels: None,
            names,
            policy: policy.0.clone(),
            masks: multilabel == MultilabelMode::Elements,
        };
        let build_job = |inputs| {
            let names = options.names.as_deref().unwrap_or_default();
            let source = source::choose_source(inputs, multilabel, &policy.0, names);
            source
                .and_then(|source| Job::new(source, weight.clone()))
                .map_err(|error| error.offset_row(rows_before))
        };
        // The second job swaps the predictions: it counts `pred_b`, with `pred_a` as the other
        // prediction.
        let second_inputs =
            (inputs.len() == 3).then(|| [0, 2, 1].map(|index| inputs[index].clone()).into());
        let mut jobs = vec![build_job(inputs)?];
        jobs.extend(second_inputs.map(build_job).transpose()?);
        if jobs[0].source.kind() != SourceKind::Indicators {
            options.names = None;
        }
        Ok(Self { jobs, options, threads, rows_before })
    }

    #[getter]
    fn multilabel(&self) -> bool {
        self.jobs[0].source.kind() != SourceKind::Labels
    }

    /// The number of columns, if they are indicators.
    #[getter]
    fn width(&self) -> Option<usize> {
        self.jobs[0].source.width()
    }

    /// The length of the first axis.
    fn __len__(&self) -> usize {
        self.jobs[0].source.row_count()
    }

    /// The dtype codes of the truth, the prediction and the weights, if any.
    #[getter]
    fn dtype_codes(&self) -> String {
        let job = &self.jobs[0];
        job.source
            .columns()
            .into_iter()
            .take(2)
            .chain(&job.weight)
            .map(column::get_column_dtype_code)
            .collect()
    }

    /// Returns this input grouped by `keys`. `name` is their argument name for error messages.
    fn with_keys(&self, keys: Vec<Bound<PyAny>>, name: Argument) -> PyResult<Self> {
        let keys = keys
            .iter()
            .map(|key| input::extract_column(key, name))
            .collect::<PyResult<Vec<_>>>()?;
        self.map_jobs(|job| job.with_keys(keys.clone()))
    }

    /// Returns this input set up for per-row scores over `labels` minus `exclude`. Single-label
    /// input is unchanged. With `preserve_row_order`, each row is a separate group, in input order.
    #[pyo3(signature = (labels, exclude, preserve_row_order=false))]
    fn to_samplewise(
        &self,
        labels: Option<&Bound<PyAny>>,
        exclude: Option<&Bound<PyAny>>,
        preserve_row_order: bool,
    ) -> PyResult<Self> {
        if !self.multilabel() {
            return self.map_jobs(|job| Ok(job.clone()));
        }
        let label_mapping = LabelMapping::from_column_names(&self.options.names);
        let labels = labels
            .map(|labels| {
                label_mapping.resolve_column_names(labels::parse_labels(labels, "labels")?)
            })
            .transpose()?;
        let (exclude, policy) = (label_mapping.parse_exclude(exclude)?, &self.options.policy);
        self.map_jobs(|Job { source, weight, .. }| {
            let keys = if preserve_row_order {
                vec![synthetic_keys::make_key_column(source.row_count(), None)]
            } else {
                Vec::new()
            };
            let samplewise = SamplewiseSource::new(
                source.clone(),
                weight.clone(),
                labels.clone(),
                exclude.clone(),
                policy,
            )?;
            Ok(Job { source: Arc::new(samplewise), weight: weight.clone(), keys })
        })
    }

    /// Counts the rows and returns the per-class sums.
    fn count_class_sums(&self, py: Python) -> Result<PyClassSums> {
        let sums = self.run_jobs(py, |threads| self.jobs[0].count_class_sums(threads))?;
        sums.totals.validate_not_empty(false)?;
        Ok(PyClassSums::new(sums, &self.options))
    }

    /// Counts the rows into a matrix with this input's options. Accepts empty input and a total
    /// weight of zero. Without `keep_cells`, the result is valid only for computing scores.
    #[pyo3(signature = (labels=None, keep_cells=true))]
    fn count_matrix(
        &self,
        py: Python,
        labels: Option<&Bound<PyAny>>,
        keep_cells: bool,
    ) -> PyResult<PyMatrix> {
        let LabelBatch { job, options } = self.to_batch(labels)?;
        Ok(PyMatrix::new(self.run_jobs(py, |threads| job.count(keep_cells, threads))?, options)?)
    }

    /// Returns these rows as a batch for `counts`. `labels` become the fixed labels.
    #[pyo3(signature = (counts, labels=None))]
    fn bind_batch(&self, counts: &PyMatrix, labels: Option<&Bound<PyAny>>) -> PyResult<PyBatch> {
        Ok(PyBatch::new(&counts.0, self.to_batch(labels)?, self.threads, self.rows_before))
    }

    /// Returns a bootstrap sample whose resampling units are the rows, or the clusters if the input
    /// has keys.
    fn count_sample(&self, py: Python, seed: u64) -> Result<PySample> {
        let sample =
            self.run_jobs(py, |threads| BootstrapSample::from_jobs(&self.jobs, seed, threads))?;
        Ok(PySample { sample, options: self.options.clone() })
    }
}

impl PyCountInput {
    /// Returns these rows, with the fixed `labels` among their options.
    fn to_batch(&self, labels: Option<&Bound<PyAny>>) -> PyResult<LabelBatch> {
        let labels = LabelMapping::from_column_names(&self.options.names).parse_labels(labels)?;
        let options = MatrixOptions { labels: labels.map(Arc::from), ..self.options.clone() };
        Ok(LabelBatch { job: self.jobs[0].clone(), options })
    }

    fn map_jobs(&self, transform: impl Fn(&Job) -> Result<Job>) -> PyResult<Self> {
        Ok(Self {
            jobs: self.jobs.iter().map(transform).collect::<Result<_>>()?,
            options: self.options.clone(),
            ..*self
        })
    }

    pub fn run_jobs<T: Send>(
        &self,
        py: Python,
        task: impl FnOnce(Threads) -> Result<T> + Send,
    ) -> Result<T> {
        self.threads
            .run_jobs(py, &self.jobs, task)
            .map_err(|error| error.offset_row(self.rows_before))
    }
}
