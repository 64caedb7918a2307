//! Conversion of scoring options to the core's `Request`, and of labels to the caller's objects.

use std::sync::Arc;

use pyo3::prelude::*;

use super::enums::PyMeasure;
use super::errors::{make_type_error, make_value_error};
use super::{labels, options};
use crate::encode::LabelPolicy;
use crate::label::{Label, LabelIndex};
use crate::memory;
use crate::metric::{
    Averaging, ByClass, Context, LabelFormatter, Measure, MeasureSelection, Request,
};
use crate::source::SourceKind;

/// The mapping between the core's labels and the caller's Python objects.
#[derive(Clone, Default)]
pub enum LabelMapping {
    #[default]
    ByValue,
    /// Labels are indicator column indices. The caller may also use these column names.
    Columns(Arc<[Label]>),
    /// Labels are indices into this list of arbitrary Python objects.
    Objects(Arc<Vec<Py<PyAny>>>),
}

impl LabelMapping {
    pub fn from_column_names(names: &Option<Arc<[Label]>>) -> Self {
        names.clone().map_or(Self::ByValue, Self::Columns)
    }

    pub fn to_object<'py>(&self, py: Python<'py>, label: &Label) -> PyResult<Bound<'py, PyAny>> {
        match (self, label.as_integer()) {
            (Self::Objects(objects), Some(index)) if (index as usize) < objects.len() => {
                Ok(objects[index as usize].bind(py).clone())
            }
            _ => labels::to_object(py, label),
        }
    }

    /// Returns `labels` with each column name replaced by its column index.
    pub fn resolve_column_names(&self, mut labels: Vec<Label>) -> PyResult<Vec<Label>> {
        match self {
            Self::Objects(_) if !labels.is_empty() => {
                return Err(make_value_error(
                    "labels= and exclude= do not apply to an online matrix",
                    "",
                ));
            }
            Self::Columns(names) if labels.iter().any(Label::is_text) => {
                let index_by_name = LabelIndex::new(names)?;
                for label in labels.iter_mut().filter(|label| label.is_text()) {
                    *label = index_by_name
                        .find(label)
                        .map_or(label.clone(), |column| Label::Int(column as i64));
                }
            }
            _ => {}
        }
        Ok(labels)
    }

    /// Parses the `labels=` argument.
    pub fn parse_labels(&self, labels: Option<&Bound<PyAny>>) -> PyResult<Option<Vec<Label>>> {
        labels
            .map(|labels| {
                self.resolve_column_names(labels::parse_distinct_labels(labels, "labels")?)
            })
            .transpose()
    }

    /// Parses the `exclude=` argument, and returns its labels sorted.
    pub fn parse_exclude(&self, exclude: Option<&Bound<PyAny>>) -> PyResult<Vec<Label>> {
        let mut exclude =
            self.resolve_column_names(labels::parse_label_or_labels(exclude, "exclude")?)?;
        exclude.sort_unstable();
        Ok(exclude)
    }

    /// Returns the label of `pos_label`. For `Objects`, appends `pos_label` if it is not in the
    /// list.
    fn resolve_pos_label(&mut self, pos_label: &Bound<PyAny>) -> PyResult<Label> {
        let Self::Objects(objects) = self else {
            return labels::parse_label(pos_label, "pos_label");
        };
        let match_index = objects.iter().position(|object| pos_label.eq(object).unwrap_or(false));
        let index = match_index.unwrap_or(objects.len());
        if match_index.is_none() {
            let mut extended_objects =
                memory::collect(objects.iter().map(|object| object.clone_ref(pos_label.py())))?;
            memory::push(&mut extended_objects, pos_label.clone().unbind())?;
            *objects = Arc::new(extended_objects);
        }
        Ok(Label::Int(index as i64))
    }

    /// Returns the parsed entries of `mapping` for `classes`, sorted by class. Looks up each class
    /// instead of iterating over `mapping`, which may have a default value.
    fn parse_class_mapping<T>(
        &self,
        mapping: &Bound<PyAny>,
        classes: &[Label],
        parse: impl Fn(&Bound<PyAny>) -> PyResult<T>,
    ) -> PyResult<ByClass<T>> {
        let get_entry =
            |label| options::get_mapping_entry(mapping, &self.to_object(mapping.py(), label)?);
        let mut entries = memory::allocate_with_capacity(classes.len())?;
        for class in classes {
            let name = match (self, class.as_integer()) {
                (Self::Columns(names), Some(column)) => names.get(column as usize),
                _ => None,
            };
            let entry = match (get_entry(class)?, name) {
                (None, Some(name)) => get_entry(name)?,
                (entry, _) => entry,
            };
            if let Some(entry) = entry {
                entries.push((class.clone(), parse(&entry)?));
            }
        }
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        Ok(entries)
    }

    pub fn make_context<'a>(
        &'a self,
        kind: SourceKind,
        classes: &'a [Label],
        policy: &'a LabelPolicy,
    ) -> Context<'a> {
        Context { kind, classes, policy, names: self }
    }
}

impl LabelFormatter for LabelMapping {
    fn name(&self, label: &Label) -> String {
        let repr = |py: Python| PyResult::Ok(self.to_object(py, label)?.repr()?.to_string());
        Python::attach(|py| repr(py).unwrap_or_default())
    }
}

/// Python's `ScoreOptions`, a named tuple.
#[derive(FromPyObject)]
pub struct ScoreOptions<'py>(
    /// measure: a beta, a mapping of betas, or `Measure.JACCARD`
    Bound<'py, PyAny>,
    /// average
    Bound<'py, PyAny>,
    /// pos_label
    Bound<'py, PyAny>,
    /// labels
    Option<Bound<'py, PyAny>>,
    /// exclude
    Option<Bound<'py, PyAny>>,
    /// class_weight
    Option<Bound<'py, PyAny>>,
    /// zero_division
    Bound<'py, PyAny>,
);

impl ScoreOptions<'_> {
    /// Converts these options to a request for counts that contain `classes`.
    pub fn to_request(
        &self,
        classes: &[Label],
        label_mapping: &mut LabelMapping,
    ) -> PyResult<Request> {
        let Self(beta, average, pos_label, requested_labels, exclude, class_weight, zero_division) =
            self;
        let average = options::parse_averaging(average)?;
        let (zero_division_value, reports_undefined) = options::parse_zero_division(zero_division)?;
        let is_binary = average == Averaging::Binary;
        let pos_label =
            if is_binary { label_mapping.resolve_pos_label(pos_label)? } else { Label::Null };
        let labels = label_mapping.parse_labels(requested_labels.as_ref())?;
        let scored_labels = if is_binary {
            std::slice::from_ref(&pos_label)
        } else {
            labels.as_deref().unwrap_or(classes)
        };
        let parse_measure = |beta: &Bound<PyAny>| options::parse_beta(beta).map(Measure::F);
        let measure = match beta {
            _ if beta.is_exact_instance_of::<PyMeasure>() => {
                MeasureSelection::Shared(Measure::Jaccard)
            }
            _ if options::is_mapping(beta)? => MeasureSelection::PerClass(
                label_mapping.parse_class_mapping(beta, scored_labels, parse_measure)?,
            ),
            _ => MeasureSelection::Shared(parse_measure(beta)?),
        };
        let class_weight = match class_weight {
            Some(mapping) if !options::is_mapping(mapping)? => {
                return Err(make_type_error(
                    "class_weight",
                    "a mapping from label to weight",
                    mapping,
                ));
            }
            Some(mapping) => {
                Some(label_mapping.parse_class_mapping(mapping, scored_labels, |weight| {
                    options::parse_class_weight(weight, "class_weight")
                })?)
            }
            None => None,
        };
        let exclude = label_mapping.parse_exclude(exclude.as_ref())?;
        Ok(Request {
            measure,
            average,
            pos_label,
            labels,
            exclude,
            class_weight,
            zero_division_value,
            reports_undefined,
        })
    }
}
