//! Python bindings for per-class sums (tp, predicted and support) and the scores computed from
//! them.

use numpy::PyArray1;
use pyo3::prelude::*;

use super::request::{LabelMapping, ScoreOptions};
use super::{labels, numpy_arrays};
use crate::count::matrix::MatrixOptions;
use crate::count::{ClassSums, WeightedCount};
use crate::encode::LabelPolicy;
use crate::error::Result;
use crate::label::Label;
use crate::memory;
use crate::metric::{Context, Request};
use crate::source::SourceKind;

/// The classes whose score is undefined. `None` unless there is one and `zero_division` is `"warn"`
/// or `"raise"`.
pub type UndefinedClasses<'py> = Option<Vec<Bound<'py, PyAny>>>;

#[pyclass(frozen, name = "ClassSums", module = "fbeta._core")]
pub struct PyClassSums {
    sums: ClassSums,
    label_mapping: LabelMapping,
    policy: LabelPolicy,
}

#[pymethods]
impl PyClassSums {
    fn __len__(&self) -> usize {
        self.sums.labels.len()
    }

    #[getter]
    fn multilabel(&self) -> bool {
        self.sums.kind != SourceKind::Labels
    }

    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self.label_mapping {
            LabelMapping::Objects(_) => labels::build_object_array(
                py,
                self.sums.labels.iter().map(|label| self.label_mapping.to_object(py, label)),
            ),
            _ => labels::to_array(py, &self.sums.labels),
        }
    }

    /// The names of all indicator columns, or `None` if the input was not a data frame.
    #[getter]
    fn names<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if let LabelMapping::Columns(names) = &self.label_mapping {
            labels::to_array(py, names).map(Some)
        } else {
            Ok(None)
        }
    }

    #[getter]
    fn row_count(&self) -> u64 {
        self.sums.totals.counted.row_count
    }

    #[getter]
    fn dropped_count(&self) -> u64 {
        self.sums.totals.dropped_count
    }

    fn get_tp<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.build_class_array(py, self.sums.is_weighted(), |[tp, ..]| tp)
    }

    fn get_predicted<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.build_class_array(py, self.sums.is_weighted(), |[tp, _, fp]| tp + fp)
    }

    /// Returns the support of each class: the sum of weights if `weighted`, otherwise the row
    /// count.
    #[pyo3(signature = (weighted=true))]
    fn get_support<'py>(&self, py: Python<'py>, weighted: bool) -> PyResult<Bound<'py, PyAny>> {
        self.build_class_array(py, weighted && self.sums.is_weighted(), |[tp, fn_, _]| tp + fn_)
    }

    #[getter]
    fn has_true_positive(&self) -> bool {
        self.sums.has_true_positive()
    }

    /// Returns a flat array of `tn, fp, fn, tp` for each class, or, for samplewise sums, for each
    /// row of `width` labels.
    #[pyo3(signature = (width=0))]
    fn compute_quadrants<'py>(&self, py: Python<'py>, width: u64) -> PyResult<Bound<'py, PyAny>> {
        numpy_arrays::build_count_array(
            py,
            self.sums.is_weighted(),
            self.sums.compute_quadrants(width)?.into_flattened().into_iter(),
        )
    }

    /// The weight of the rows whose labels are all correct.
    #[getter]
    fn correct_weight(&self) -> f64 {
        self.sums.count_correct().value()
    }

    #[getter]
    fn total_weight(&self) -> f64 {
        self.sums.totals.counted.value()
    }

    /// Returns the sums of the classes that `score_options` selects.
    fn select_scored(&self, score_options: ScoreOptions) -> PyResult<Self> {
        let (request, label_mapping) = self.build_request(&score_options)?;
        Ok(self.with_sums(
            request.select(&self.sums, self.make_context(&label_mapping))?.1.into_owned(),
        ))
    }

    /// Returns the sums of `labels`, which may be empty or contain duplicates, as in scikit-learn.
    fn select(&self, labels: &Bound<PyAny>) -> PyResult<Self> {
        let (requested_labels, context) =
            (labels::parse_labels(labels, "labels")?, self.make_context(&self.label_mapping));
        requested_labels.iter().try_for_each(|label| context.validate_class(label, "labels"))?;
        Ok(self.with_sums(self.sums.select(requested_labels)?))
    }

    /// Returns the sums of `pos_label`, or `None` if `ClassSums::select_binary` rejects it.
    fn select_binary(&self, pos_label: &Bound<PyAny>) -> Result<Option<Self>> {
        let positive_label = labels::extract_label(pos_label).unwrap_or(Label::Null);
        Ok(self.sums.select_binary(positive_label)?.map(|sums| self.with_sums(sums)))
    }

    /// Returns the score of each class, and the classes whose score is undefined.
    fn score_classes<'py>(
        &self,
        py: Python<'py>,
        score_options: ScoreOptions,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, UndefinedClasses<'py>)> {
        let (request, label_mapping) = self.build_request(&score_options)?;
        let (scores, undefined) =
            request.score_classes(&self.sums, self.make_context(&label_mapping))?;
        Ok((
            PyArray1::from_vec(py, scores),
            convert_undefined_labels(py, undefined, &label_mapping)?,
        ))
    }

    /// Returns the averaged score, and the classes whose score is undefined.
    fn score<'py>(
        &self,
        py: Python<'py>,
        score_options: ScoreOptions,
    ) -> PyResult<(f64, UndefinedClasses<'py>)> {
        let (request, label_mapping) = self.build_request(&score_options)?;
        let (score, undefined) = request.score(&self.sums, self.make_context(&label_mapping))?;
        Ok((score, convert_undefined_labels(py, undefined, &label_mapping)?))
    }
}

impl PyClassSums {
    pub fn new(sums: ClassSums, options: &MatrixOptions) -> Self {
        Self {
            sums,
            label_mapping: LabelMapping::from_column_names(&options.names),
            policy: options.policy.clone(),
        }
    }

    /// Wraps `sums` whose labels are indices into `objects`.
    pub fn from_objects(sums: ClassSums, objects: Vec<Py<PyAny>>) -> Self {
        Self {
            sums,
            label_mapping: LabelMapping::Objects(objects.into()),
            policy: LabelPolicy::default(),
        }
    }

    fn with_sums(&self, sums: ClassSums) -> Self {
        Self { sums, label_mapping: self.label_mapping.clone(), policy: self.policy.clone() }
    }

    fn build_request(&self, score_options: &ScoreOptions) -> PyResult<(Request, LabelMapping)> {
        let mut label_mapping = self.label_mapping.clone();
        Ok((score_options.to_request(&self.sums.labels, &mut label_mapping)?, label_mapping))
    }

    fn make_context<'a>(&'a self, label_mapping: &'a LabelMapping) -> Context<'a> {
        label_mapping.make_context(self.sums.kind, &self.sums.labels, &self.policy)
    }

    fn build_class_array<'py>(
        &self,
        py: Python<'py>,
        weighted: bool,
        select_count: impl Fn([WeightedCount; 3]) -> WeightedCount,
    ) -> PyResult<Bound<'py, PyAny>> {
        numpy_arrays::build_count_array(
            py,
            weighted,
            (0..self.__len__())
                .map(|class_index| select_count(self.sums.get_class_counts(class_index))),
        )
    }
}

fn convert_undefined_labels<'py>(
    py: Python<'py>,
    labels: Option<Vec<Label>>,
    label_mapping: &LabelMapping,
) -> PyResult<UndefinedClasses<'py>> {
    labels
        .map(|labels| {
            memory::try_collect(labels.iter().map(|label| label_mapping.to_object(py, label)))
        })
        .transpose()
}
