//! The base class of the online metrics: a view that scores an `OnlineMatrix`.

use std::sync::OnceLock;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::label_table::{HashedLabel, OnlineState, parse_weight};
use super::matrix::OnlineMatrix;
use crate::bindings::options;
use crate::count::ClassStats;
use crate::memory;
use crate::metric::{
    Average, Averaging, Beta, Measure, Measures, Scoring, make_missing_entry_error,
};

enum MetricKind {
    Binary {
        beta: Beta,
        positive: Py<PyAny>,
    },
    Averaged(Scoring),
    /// Mappings from label to β and to weight, looked up on each call of `get`.
    PerClass {
        betas: Py<PyAny>,
        weights: Option<Py<PyAny>>,
    },
}

#[pyclass(frozen, subclass, module = "fbeta._core")]
#[derive(Default)]
pub struct OnlineMetric(OnceLock<(Py<OnlineMatrix>, MetricKind)>);

#[pymethods]
impl OnlineMetric {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs), text_signature = "(*args, **kwargs)")]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let Some((matrix, kind)) = self.0.get() else {
            return Ok(());
        };
        visit.call(matrix)?;
        match kind {
            MetricKind::Binary { positive, .. } => visit.call(positive),
            MetricKind::PerClass { betas, weights } => {
                visit.call(betas).and_then(|()| visit.call(weights))
            }
            MetricKind::Averaged(_) => Ok(()),
        }
    }

    /// Bind the metric to `cm`. `detail` is the positive label for a binary `average`, or the class
    /// weights if `beta` is a mapping.
    fn _bind(
        &self,
        cm: Py<OnlineMatrix>,
        beta: &Bound<PyAny>,
        average: &Bound<PyAny>,
        detail: &Bound<PyAny>,
    ) -> PyResult<()> {
        let kind = match options::parse_averaging(average)? {
            Averaging::Binary => {
                HashedLabel::new(detail, "pos_val")?;
                MetricKind::Binary {
                    beta: options::parse_beta(beta)?,
                    positive: detail.clone().unbind(),
                }
            }
            Averaging::Macro if options::is_mapping(beta)? => MetricKind::PerClass {
                betas: beta.clone().unbind(),
                weights: (!detail.is_none()).then(|| detail.clone().unbind()),
            },
            averaging => {
                let measures = Measures::All(Measure::F(options::parse_beta(beta)?));
                MetricKind::Averaged(Scoring {
                    measures,
                    average: averaging.to_average(),
                    zero_division_value: 0.0,
                })
            }
        };
        self.0
            .set((cm, kind))
            .map_err(|_| PyTypeError::new_err("a metric is initialised only once"))
    }

    /// The confusion matrix that this metric updates and reads.
    #[getter]
    fn cm(&self) -> PyResult<&Py<OnlineMatrix>> {
        Ok(&self.get_binding()?.0)
    }

    /// Count one sample of weight `w`.
    #[pyo3(signature = (y_true, y_pred, w=None), text_signature = "($self, y_true, y_pred, w=1.0)")]
    fn update(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        w: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        self.cm()?.get().update(y_true, y_pred, w)
    }

    /// Remove one sample that was counted with weight `w`.
    #[pyo3(signature = (y_true, y_pred, w=None), text_signature = "($self, y_true, y_pred, w=1.0)")]
    fn revert(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        w: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        self.cm()?.get().shared.revert(y_true, y_pred, parse_weight(w)?)
    }

    /// Return the current score, or 0.0 if it is undefined.
    fn get(&self, py: Python) -> PyResult<f64> {
        let (matrix, kind) = self.get_binding()?;
        let score = match kind {
            MetricKind::Binary { beta, positive } => {
                let mut slot = [None];
                let state = matrix.get().shared.lock_and_find_slots(
                    &[HashedLabel::new(positive.bind(py), "pos_val")?],
                    &mut slot,
                )?;
                slot[0].and_then(|slot| beta.score(state.counts.get_class_stats(slot)))
            }
            MetricKind::Averaged(scoring) => matrix.get().shared.with_state(
                |OnlineState { counts, class_stats, scores, .. }| {
                    counts.list_class_stats(class_stats)?;
                    Ok(Some(
                        scoring.compute_mean(class_stats.iter().copied().enumerate(), scores)?.0,
                    ))
                },
            )?,
            MetricKind::PerClass { betas, weights } => {
                let (labels, weighted_counts) = matrix.get().take_snapshot(py)?;
                let weights = match weights {
                    Some(weights) => {
                        look_up_per_class(weights.bind(py), "weights", &labels, |value| {
                            options::parse_class_weight(value, "weights")
                        })?
                    }
                    None => vec![1.0; labels.len()],
                };
                let betas = look_up_per_class(betas.bind(py), "beta", &labels, |value| {
                    options::parse_beta(value).map(Measure::F)
                })?;
                let Some(average) = Average::from_class_weights(weights) else { return Ok(0.0) };
                let scoring =
                    Scoring { measures: Measures::Each(betas), average, zero_division_value: 0.0 };
                let class_stats = weighted_counts
                    .iter()
                    .copied()
                    .map(ClassStats::from_weighted_counts)
                    .enumerate();
                Some(scoring.compute_mean(class_stats, &mut Vec::new())?.0)
            }
        };
        Ok(score.unwrap_or(0.0))
    }
}

impl OnlineMetric {
    #[inline(always)]
    fn get_binding(&self) -> PyResult<&(Py<OnlineMatrix>, MetricKind)> {
        self.0.get().ok_or_else(|| PyTypeError::new_err("this metric's __init__ has not run"))
    }
}

fn look_up_per_class<'py, T>(
    mapping: &Bound<'py, PyAny>,
    name: &str,
    classes: &[Bound<'py, PyAny>],
    parse: impl Fn(&Bound<PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    memory::try_collect(classes.iter().map(|class| {
        match options::get_mapping_entry(mapping, class)? {
            Some(entry) => parse(&entry),
            None => Err(make_missing_entry_error(name, &class.repr()?.to_string()).into()),
        }
    }))
}
