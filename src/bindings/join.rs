//! Joining tables by id. Python loads their batches, and gathers the joined rows of each column.

use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::errors::make_value_error;
use super::execution::{ThreadsOption, run_on_columns, run_single_threaded};
use super::input::{PyColumn, extract_column};
use super::labels;
use crate::column::Column;
use crate::error::Argument;
use crate::join::{self, IdBatch, Join, NO_ROW, PackedColumn};
use crate::memory;

type RowArray<'py> = Bound<'py, PyArray1<u32>>;

/// The ids of one batch or, after `join_ids`, of all rows of all tables.
#[pyclass(frozen, name = "Ids", module = "fbeta._core")]
pub struct PyIds(Mutex<IdBatch>);

#[pymethods]
impl PyIds {
    /// `verbatim_indices` are the `columns` whose text is compared as it is written.
    #[new]
    fn new(
        py: Python,
        columns: Vec<Bound<PyAny>>,
        rows_before: Option<usize>,
        verbatim_indices: Vec<usize>,
    ) -> PyResult<Self> {
        let get_key_type =
            |column: &Bound<PyAny>| column.cast::<PyColumn>().ok()?.get().key_type.clone();
        let key_types: Vec<_> = columns.iter().map(get_key_type).collect();
        let columns = columns.iter().map(|column| extract_column(column, Argument::On));
        let columns = columns.collect::<PyResult<Vec<_>>>()?;
        let ids = run_on_columns(py, &columns, || IdBatch::from_columns(&columns, &key_types));
        let mut ids = ids.map_err(|error| error.offset_row(rows_before))?;
        ids.mark_verbatim(&verbatim_indices);
        Ok(Self(Mutex::new(ids)))
    }

    fn __len__(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).ids.row_count()
    }

    /// Returns the value of each id column at `row`.
    fn decode<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let batch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let values =
            if row < batch.ids.row_count() { batch.ids.decode(row) } else { Ok(Vec::new()) };
        drop(batch);
        values?.iter().map(|value| labels::to_object(py, value)).collect()
    }
}

/// Joins `tables`, each a name and the ids of its batches, which are emptied. Returns all ids, and
/// each table's `Join::rows` and flattened `Join::duplicates`.
#[pyfunction]
pub fn join_ids<'py>(
    py: Python<'py>,
    tables: Vec<(String, Vec<Py<PyIds>>)>,
    threads: ThreadsOption,
) -> PyResult<(PyIds, Vec<RowArray<'py>>, Vec<RowArray<'py>>)> {
    let (ids, Join { rows, duplicates }) = threads.run(py, usize::MAX, |threads| {
        let take_batch = |batch: &Py<PyIds>| {
            std::mem::take(&mut *batch.get().0.lock().unwrap_or_else(PoisonError::into_inner))
        };
        let tables = tables
            .iter()
            .map(|(name, batches)| (name.clone(), batches.iter().map(take_batch).collect()));
        join::join_tables(tables.collect(), threads)
    })?;
    Ok((
        PyIds(Mutex::new(ids.into())),
        rows.into_iter().map(|rows| rows.into_pyarray(py)).collect(),
        duplicates.into_iter().map(|pairs| pairs.into_flattened().into_pyarray(py)).collect(),
    ))
}

#[pyclass(frozen, name = "PackedColumn", module = "fbeta._core")]
pub struct PyPackedColumn(PackedColumn);

#[pymethods]
impl PyPackedColumn {
    /// Copies the concatenation of `batches`.
    #[new]
    fn new(
        py: Python,
        batches: Vec<Bound<PyAny>>,
        has_labels: bool,
        name: Argument,
    ) -> PyResult<Self> {
        let batches = batches.iter().map(|batch| extract_column(batch, name));
        let mut batches = batches.collect::<PyResult<Vec<_>>>()?;
        if batches.iter().any(|batch| batch.dimensions().len() > 2) {
            let problem =
                format!("{} has rows with several axes, which on= does not support", name.name());
            return Err(make_value_error(problem, "flatten each row"));
        } else if batches.iter().any(Column::is_ragged) {
            // A batch of only nulls does not show that its rows are lists.
            for batch in
                batches.iter_mut().filter(|batch| !batch.is_ragged() && batch.is_all_null())
            {
                let (offsets, validity) = (
                    memory::allocate_zeroed(batch.row_count() + 1)?,
                    memory::allocate_zeroed(batch.row_count())?,
                );
                *batch = Column::new(Vec::new(), crate::column::make_list_shape(offsets, validity));
            }
        }
        let columns = [Column::concatenate(batches)?.with_name(name)];
        Ok(Self(run_on_columns(py, &columns, || PackedColumn::new(&columns[0], has_labels))?))
    }

    fn __len__(&self) -> usize {
        self.0.row_count()
    }

    /// Returns the column of `rows`. An absent row is missing, or has the number `fill_value`.
    #[pyo3(signature = (rows, fill_value=f64::NAN))]
    fn gather(
        &self,
        py: Python,
        rows: PyReadonlyArray1<u32>,
        fill_value: f64,
    ) -> PyResult<PyColumn> {
        let rows = rows.as_slice()?;
        Ok(run_single_threaded(py, rows.len(), || self.0.gather(rows, fill_value))?.into())
    }

    /// Returns the first index at which the rows `left` and `right` have different values.
    fn find_difference(
        &self,
        left: PyReadonlyArray1<u32>,
        right: PyReadonlyArray1<u32>,
        ignores_order: bool,
    ) -> PyResult<Option<usize>> {
        let mut pairs = left.as_slice()?.iter().zip(right.as_slice()?);
        Ok(pairs.position(|(&left, &right)| !self.0.are_rows_equal([left, right], ignores_order)))
    }

    #[classattr]
    const NO_ROW: u32 = NO_ROW;
}
