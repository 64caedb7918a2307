//! Python bindings for bootstrap confidence intervals and model comparisons.

use pyo3::prelude::*;

use super::class_sums::PyClassSums;
use super::execution::{ThreadsOption, run_single_threaded};
use super::request::{LabelMapping, ScoreOptions};
use crate::count::Merge;
use crate::count::matrix::MatrixOptions;
use crate::metric::bootstrap_sample::BootstrapSample;
use crate::metric::interval::{self, BootstrapOptions};
use crate::metric::support::Resampling;

#[pyclass(frozen, name = "BootstrapSample", module = "fbeta._core")]
pub struct PySample {
    pub sample: BootstrapSample,
    pub options: MatrixOptions,
}

/// Extracts the tuple `(confidence, resamples, seed)`.
impl FromPyObject<'_, '_> for BootstrapOptions {
    type Error = PyErr;

    fn extract(tuple: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        tuple.extract().map(|(confidence, resamples, seed)| Self { confidence, resamples, seed })
    }
}

#[pymethods]
impl PySample {
    /// Returns the class sums of each model over all rows.
    fn compute_class_sums(&self, py: Python) -> PyResult<Vec<PyClassSums>> {
        self.sample
            .counts
            .iter()
            .map(|counts| {
                Ok(PyClassSums::new(
                    run_single_threaded(py, counts.estimate_merge_cost(), || {
                        counts.compute_class_sums()
                    })?,
                    &self.options,
                ))
            })
            .collect()
    }

    /// Returns one paired sample if `self` and `other` have the same clusters of rows, and `None`
    /// otherwise.
    fn pair_clusters(&self, py: Python, other: &Self) -> PyResult<Option<Self>> {
        if (&self.options.labels, &self.options.names)
            != (&other.options.labels, &other.options.names)
        {
            return Ok(None);
        }
        let size = self.sample.counts[0].estimate_merge_cost();
        let sample = run_single_threaded(py, size, || self.sample.pair_clusters(&other.sample))?;
        Ok(sample.map(|sample| Self { sample, options: self.options.clone() }))
    }

    /// If `scores` has one element, returns the bounds of its confidence interval. If it has two,
    /// returns the bounds of their difference and the p-value. The second model is in `other`
    /// (unpaired), or in this sample if `other` is `None` (paired).
    #[pyo3(signature = (score_options, scores, bootstrap_options, threads, other=None))]
    fn resample(
        &self,
        py: Python,
        score_options: ScoreOptions,
        scores: Vec<f64>,
        bootstrap_options: BootstrapOptions,
        threads: ThreadsOption,
        other: Option<(PyRef<Self>, ScoreOptions)>,
    ) -> PyResult<Vec<f64>> {
        let resampling = self.build_resampling(py, &score_options, bootstrap_options.seed)?;
        let other = other
            .map(|(other, score_options)| {
                other.build_resampling(py, &score_options, !bootstrap_options.seed)
            })
            .transpose()?;
        Ok(threads.run(py, usize::MAX, |threads| match (&scores[..], &other) {
            (&[score_a, score_b], Some(other)) => interval::compare_unpaired(
                [&resampling, other],
                [score_a, score_b],
                bootstrap_options,
                threads,
            )
            .map(Vec::from),
            (&[score_a, score_b], None) => {
                interval::compare_paired(&resampling, score_b - score_a, bootstrap_options, threads)
                    .map(Vec::from)
            }
            _ => interval::compute_interval(&resampling, scores[0], bootstrap_options, threads)
                .map(Vec::from),
        })?)
    }
}

impl PySample {
    fn build_resampling(
        &self,
        py: Python,
        score_options: &ScoreOptions,
        seed: u64,
    ) -> PyResult<Resampling> {
        let (sample, labels) = (&self.sample, self.sample.list_classes()?);
        let mut label_mapping = LabelMapping::from_column_names(&self.options.names);
        let request = score_options.to_request(&labels, &mut label_mapping)?;
        let context =
            label_mapping.make_context(sample.counts[0].kind, &labels, &self.options.policy);
        let step_count = 16 * sample.counts[0].estimate_merge_cost();
        Ok(run_single_threaded(py, step_count, || {
            Resampling::new(sample, &request, context, seed)
        })?)
    }
}
