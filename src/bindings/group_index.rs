//! `_core.GroupIndex`: the sorted distinct keys of some rows, and the group of each row.

use std::sync::{Mutex, PoisonError};

use numpy::PyArray1;
use pyo3::prelude::*;

use super::errors::make_value_error;
use super::execution::{run_on_columns, run_single_threaded};
use super::{input, keys};
use crate::count::TieredCounts;
use crate::encode::RowGroups;
use crate::error::{Argument, Result};
use crate::memory;

/// Its methods on keys are those of `Matrix`.
#[pyclass(frozen, name = "GroupIndex", module = "fbeta._core")]
pub struct PyGroupIndex(Mutex<TieredCounts<RowGroups>>);

impl PyGroupIndex {
    pub fn from_rows(rows: RowGroups) -> Result<Self> {
        Ok(Self(Mutex::new(TieredCounts::new(rows)?)))
    }

    fn get(&self) -> TieredCounts<RowGroups> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Replaces the rows by `change` of them. One thread at a time may call it.
    fn update(
        &self,
        py: Python,
        step_count: usize,
        change: impl FnOnce(TieredCounts<RowGroups>) -> Result<TieredCounts<RowGroups>> + Send,
    ) -> Result<TieredCounts<RowGroups>> {
        let tiers = run_single_threaded(py, step_count, || change(self.get()))?;
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = tiers.clone();
        Ok(tiers)
    }

    fn compact_rows(&self, py: Python) -> Result<std::sync::Arc<RowGroups>> {
        let tiers = self.update(py, self.get().estimate_merge_cost(), |tiers| tiers.compact())?;
        Ok(tiers.tiers()[0].clone())
    }
}

#[pymethods]
impl PyGroupIndex {
    /// Groups the values of `columns`, each of which is one component of the keys.
    #[new]
    fn new(py: Python, columns: Vec<Bound<PyAny>>, name: Argument) -> PyResult<Self> {
        let columns = columns.iter().map(|column| input::extract_column(column, name));
        let columns = columns.collect::<PyResult<Vec<_>>>()?;
        if columns.is_empty() || columns.iter().any(|column| column.is_ragged()) {
            let problem = format!("{name} has a list in each row");
            return Err(make_value_error(problem, "pass one key for each row"));
        }
        let rows =
            run_on_columns(py, &columns, || RowGroups::from_columns(&columns, 0..columns[0].len));
        Ok(Self::from_rows(rows?)?)
    }

    /// Returns the index of each row's group.
    fn get_indices<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray1<u32>>> {
        Ok(PyArray1::from_vec(py, memory::copy_slice(&self.compact_rows(py)?.indices)?))
    }

    fn copy(&self) -> Self {
        Self(Mutex::new(self.get()))
    }

    /// Appends the rows of `other`.
    fn merge_from(&self, py: Python, other: &Self) -> Result<()> {
        let other = other.get();
        self.update(py, other.estimate_merge_cost(), |tiers| tiers.merge(&other)).map(drop)
    }

    #[getter]
    fn group_count(&self, py: Python) -> Result<usize> {
        Ok(self.compact_rows(py)?.groups.count())
    }

    fn get_key_column<'py>(
        &self,
        py: Python<'py>,
        key_index: usize,
        as_objects: bool,
    ) -> PyResult<keys::KeyArrays<'py>> {
        keys::keys_to_arrays(py, &self.compact_rows(py)?.groups, key_index, as_objects)
    }

    fn regroup(&self, py: Python, keys: Vec<Bound<PyAny>>) -> PyResult<Self> {
        let rows = self.compact_rows(py)?;
        let keys = keys::parse_new_keys(&keys, &rows.groups)?;
        Ok(Self::from_rows(run_single_threaded(py, rows.indices.len(), || rows.regroup(&keys))?)?)
    }
}
