//! Transposing row dicts into columns.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyIterator, PyList, PyString};

type Columns<'py> = Vec<Bound<'py, PyList>>;

/// Returns whether `value` is a label or a number, which a dict of columns never has as a value.
fn is_scalar(value: &Bound<PyAny>) -> bool {
    value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyBool>()
}

/// Consumes `items` up to and including the first that is not a row. Returns a list of
/// `row.get(name)` for each of `names`, and a list of that item, which is empty if there is none.
///
/// An exact dict with a scalar for one of `names[probe_indices]` is a row; `is_row` decides about
/// any other item. The rows are also appended to `rows`, if it is given.
#[pyfunction]
pub fn transpose_rows<'py>(
    items: Bound<'py, PyIterator>,
    names: Vec<Bound<'py, PyString>>,
    probe_indices: [usize; 2],
    is_row: &Bound<'py, PyAny>,
    rows: Option<Bound<'py, PyList>>,
) -> PyResult<(Columns<'py>, Vec<Bound<'py, PyAny>>)> {
    let py = items.py();
    // Moving the references into each list at the end is faster than appending to it.
    let mut columns: Vec<Vec<Bound<PyAny>>> = names.iter().map(|_| Vec::new()).collect();
    let (mut row_count, mut other_items) = (0, Vec::new());
    for item in items {
        let item = item?;
        let mut has_scalar = false;
        let dict = item.cast_exact::<PyDict>().ok();
        if let Some(dict) = dict {
            for (column, name) in columns.iter_mut().zip(&names) {
                column.push(dict.get_item(name)?.unwrap_or_else(|| py.None().into_bound(py)));
            }
            let [first, second] = probe_indices;
            has_scalar =
                is_scalar(&columns[first][row_count]) || is_scalar(&columns[second][row_count]);
        }
        if !has_scalar && !is_row.call1((&item,))?.is_truthy()? {
            other_items.push(item);
            break;
        }
        if dict.is_none() {
            for (column, name) in columns.iter_mut().zip(&names) {
                column.push(item.call_method1(intern!(py, "get"), (name,))?);
            }
        }
        if let Some(rows) = &rows {
            rows.append(item)?;
        }
        row_count += 1;
    }
    let make_list = |mut column: Vec<Bound<'py, PyAny>>| {
        column.truncate(row_count);
        PyList::new(py, column)
    };
    Ok((columns.into_iter().map(make_list).collect::<PyResult<_>>()?, other_items))
}
