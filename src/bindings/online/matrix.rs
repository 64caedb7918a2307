//! The base of `fbeta.online.ConfusionMatrix`.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyRange, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::label_table::{HashedLabel, OnlineState, SharedOnlineState, parse_weight};
use crate::bindings::class_sums::PyClassSums;
use crate::bindings::errors::make_value_error;
use crate::bindings::labels;
use crate::bindings::matrix::PyMatrix;
use crate::count::{WeightedCount, online};
use crate::memory;
use crate::source::SourceKind;

/// The true and predicted class indices, the sample count, and terms that sum to the weight.
type Entry = (usize, usize, i64, Vec<f64>);

type Snapshot<'py> = (Vec<Bound<'py, PyAny>>, Vec<[WeightedCount; 3]>);

#[pyclass(frozen, subclass, module = "fbeta._core")]
#[derive(Default)]
pub struct OnlineMatrix {
    pub shared: SharedOnlineState,
}

#[pymethods]
impl OnlineMatrix {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs), text_signature = "(*args, **kwargs)")]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.shared.traverse(visit)
    }

    fn __clear__(&self) {
        self.shared.clear();
    }

    /// Count one sample of weight `w`.
    #[pyo3(signature = (y_true, y_pred, w=None), text_signature = "($self, y_true, y_pred, w=1.0)")]
    pub fn update(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        w: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let result = parse_weight(w).and_then(|weight| self.shared.update(y_true, y_pred, weight));
        result.map_err(|error| restore_rolling_window(y_true.py()).err().unwrap_or(error))
    }

    /// Remove one sample that was counted with weight `w`.
    #[pyo3(signature = (y_true, y_pred, w=None), text_signature = "($self, y_true, y_pred, w=1.0)")]
    fn revert(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        w: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        self.shared.revert(y_true, y_pred, parse_weight(w)?)
    }

    /// Return the classes and two flat arrays that encode the entries for `_add_entries`: `[truth,
    /// pred, sample_count, term_count]` per entry, and the concatenated terms.
    fn _export_flat_entries<'py>(&self, py: Python<'py>) -> PyResult<[Bound<'py, PyAny>; 3]> {
        let (classes, integers, terms) = self.shared.with_state(|state| {
            let classes = state.list_classes(py)?;
            let get_class_index = |slot| classes.partition_point(|&(other, _)| other < slot) as i64;
            let (mut cells, mut terms) = (Vec::new(), Vec::new());
            state.counts.cells().try_for_each(|cell| memory::push(&mut cells, cell))?;
            cells.sort_unstable_by_key(|&(slots, _)| slots);
            let mut integers = memory::allocate_with_capacity(4 * cells.len())?;
            for ((truth, pred), cell) in cells {
                let first_term_index = terms.len();
                cell.weight.terms().try_for_each(|term| memory::push(&mut terms, term))?;
                integers.extend([
                    get_class_index(truth),
                    get_class_index(pred),
                    cell.sample_count as i64,
                    (terms.len() - first_term_index) as i64,
                ]);
            }
            Ok((classes, integers, terms))
        })?;
        Ok([
            labels::build_object_array(py, classes.into_iter().map(|(_, label)| Ok(label)))?,
            PyArray1::from_vec(py, integers).into_any(),
            PyArray1::from_vec(py, terms).into_any(),
        ])
    }

    /// Add `entries`, whose indices refer to the distinct `classes`. On an error, add nothing.
    fn _add_entries(&self, classes: &Bound<PyAny>, entries: &Bound<PyAny>) -> PyResult<()> {
        let classes = convert_list(classes, Ok)?;
        let entries: Vec<Entry> = convert_list(entries, |entry| {
            let (truth, pred, sample_count, terms): (_, _, _, Bound<PyAny>) = entry.extract()?;
            Ok((truth, pred, sample_count, convert_list(&terms, |term| term.extract())?))
        })?;
        let is_valid = |(truth, pred, sample_count, terms): &Entry| {
            truth.max(pred) < &classes.len()
                && *sample_count > 0
                && terms.iter().all(|term| term.is_finite())
        };
        if !entries.iter().all(is_valid) {
            return Err(crate::count::serialization::make_invalid_counts_error().into());
        }
        self.add_entries(&classes, || {
            entries
                .iter()
                .map(|(truth, pred, sample_count, terms)| (*truth, *pred, *sample_count, terms))
        })
    }

    /// Add the counts of `batch`. `rename` maps the array of its classes to a list of labels.
    fn _add_batch(&self, batch: &PyMatrix, rename: &Bound<PyAny>) -> PyResult<()> {
        let cells = batch.compact_counts(rename.py())?;
        if cells.kind != SourceKind::Labels {
            return Err(make_value_error("online metrics take one label a sample", ""));
        }
        let classes =
            convert_list(&rename.call1((labels::to_array(rename.py(), &cells.labels)?,))?, Ok)?;
        self.add_entries(&classes, || {
            cells.entries().map(|(cell, weighted_count)| {
                (
                    cell.truth as usize - 1,
                    cell.pred as usize - 1,
                    weighted_count.row_count as i64,
                    weighted_count.sum().components(),
                )
            })
        })
    }

    /// Return the per-class sums, sorted by label if the labels are orderable.
    fn _compute_class_sums(&self, py: Python) -> PyResult<PyClassSums> {
        let (names, weighted_counts) = self.take_snapshot(py)?;
        let sort_kwargs = PyDict::new(py);
        let objects = labels::build_object_array(py, names.iter().cloned().map(Ok))?;
        sort_kwargs.set_item("key", objects.getattr("__getitem__")?)?;
        let indices =
            py.get_type::<PyList>().call1((PyRange::new(py, 0, names.len() as isize)?,))?;
        let order: Vec<usize> = match indices.call_method("sort", (), Some(&sort_kwargs)) {
            Err(error) if error.is_instance_of::<pyo3::exceptions::PyTypeError>(py) => {
                memory::collect(0..names.len())?
            }
            sorted => sorted.and_then(|_| convert_list(&indices, |index| index.extract()))?,
        };
        let sums = online::compute_class_sums(order.iter().map(|&class| weighted_counts[class]))?;
        let names = memory::collect(order.iter().map(|&class| names[class].clone().unbind()))?;
        Ok(PyClassSums::from_objects(sums, names))
    }

    /// Return the labels predicted for the class `y_true`, and their weights.
    fn _get_row<'py>(&self, y_true: &Bound<'py, PyAny>) -> PyResult<[Bound<'py, PyAny>; 2]> {
        let mut slot = [None];
        let py = y_true.py();
        let read_row = |state: &OnlineState, truth: Option<u32>| {
            let get_cell =
                |pred| state.counts.cell(truth?, pred).filter(|cell| cell.sample_count > 0);
            let mut classes = state.list_classes(py)?;
            classes.retain(|&(pred, _)| get_cell(pred).is_some());
            let get_weight = |&(pred, _): &(u32, _)| {
                get_cell(pred).map_or(0.0, |cell| cell.to_weighted_count().value())
            };
            memory::collect(classes.iter().map(get_weight)).map(|weights| (classes, weights))
        };
        let result = read_row(
            &*self.shared.lock_and_find_slots(&[HashedLabel::new(y_true, "label")?], &mut slot)?,
            slot[0],
        );
        let (classes, weights) = result?;
        let labels =
            labels::build_object_array(py, classes.into_iter().map(|(_, label)| Ok(label)))?;
        Ok([labels, PyArray1::from_vec(py, weights).into_any()])
    }

    /// Return the tn, fp, fn, tp and support of `label`.
    fn _get_class_counts(&self, label: &Bound<PyAny>) -> PyResult<[f64; 5]> {
        let mut slot = [None];
        let state =
            self.shared.lock_and_find_slots(&[HashedLabel::new(label, "label")?], &mut slot)?;
        let [tn, fp, fn_, tp] = state.counts.compute_quadrants(slot[0]);
        Ok([tn, fp, fn_, tp, tp + fn_].map(WeightedCount::value))
    }
}

impl OnlineMatrix {
    /// Returns a consistent copy of the labels and sums of the classes that have samples.
    pub fn take_snapshot<'py>(&self, py: Python<'py>) -> PyResult<Snapshot<'py>> {
        Ok(self.shared.with_state(|state| {
            let classes = state.list_classes(py)?;
            let weighted_counts = memory::collect(
                classes.iter().map(|&(slot, _)| state.counts.get_class_counts(slot)),
            )?;
            Ok((memory::collect(classes.into_iter().map(|(_, label)| label))?, weighted_counts))
        })?)
    }

    fn add_entries<T: AsRef<[f64]>, I: ExactSizeIterator<Item = (usize, usize, i64, T)>>(
        &self,
        classes: &[Bound<PyAny>],
        entries: impl Fn() -> I,
    ) -> PyResult<()> {
        let mut labels = memory::allocate_with_capacity(classes.len())?;
        for label in classes {
            labels.push(HashedLabel::new(label, "a label")?);
        }
        let mut slots = memory::collect(labels.iter().map(|_| None))?;
        let magnitude = entries()
            .map(|(.., terms)| terms.as_ref().iter().map(|term| term.abs()).sum::<f64>())
            .sum();
        let sample_count = entries()
            .fold(0u64, |sum, (_, _, sample_count, _)| sum.saturating_add(sample_count as u64));
        let mut state = self.shared.lock_and_find_slots(&labels, &mut slots)?;
        let new_class_count = slots.iter().filter(|slot| slot.is_none()).count();
        if let Err(error) = state
            .counts
            .validate_capacity(sample_count)
            .and_then(|()| state.reserve(new_class_count, entries().len(), magnitude))
        {
            drop(state);
            return Err(error.into());
        }
        for (truth, pred, sample_count, terms) in entries() {
            let [truth, pred] = [truth, pred].map(|class| {
                *slots[class].get_or_insert_with(|| state.insert_label(labels[class]))
            });
            state.counts.add(truth, pred, sample_count, terms.as_ref());
        }
        Ok(())
    }
}

/// Applies `convert` to each element of the list `items`. Unlike PyO3's `Vec` extraction, it
/// returns an error instead of aborting if allocation fails.
fn convert_list<'py, T>(
    items: &Bound<'py, PyAny>,
    convert: impl Fn(Bound<'py, PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    let mut converted = Vec::new();
    for item in items.cast::<PyList>()? {
        memory::push(&mut converted, convert(item)?)?;
    }
    Ok(converted)
}

/// Calls the Python function of this name, after `update` has rejected a sample.
#[cold]
fn restore_rolling_window(py: Python) -> PyResult<()> {
    py.import("fbeta.online._rolling")?.call_method0("restore_rolling_window").map(drop)
}
