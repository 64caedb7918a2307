//! Conversion of group keys to and from numpy arrays.

use numpy::PyArray1;
use pyo3::prelude::*;

use super::{input, labels};
use crate::count::serialization;
use crate::error::Argument;
use crate::label::{Keys, Label};
use crate::memory::{self, Scratch};

/// The values (or string offsets), the UTF-8 bytes if the first array is offsets, and the null
/// mask.
pub type KeyArrays<'py> =
    (Bound<'py, PyAny>, Option<Bound<'py, PyArray1<u8>>>, Bound<'py, PyArray1<bool>>);

/// Returns component `key_index` of every key. A missing value is stored as 0 or an empty string.
/// Strings are Python objects if `as_objects`, and otherwise offsets and bytes, as in Arrow.
pub fn keys_to_arrays<'py>(
    py: Python<'py>,
    keys: &Keys,
    key_index: usize,
    as_objects: bool,
) -> PyResult<KeyArrays<'py>> {
    let labels = keys.labels.iter().skip(key_index).step_by(keys.width.max(1));
    let null_mask =
        PyArray1::from_vec(py, memory::collect(labels.clone().map(|label| *label == Label::Null))?);
    if !labels.clone().any(Label::is_text) {
        return Ok((
            labels::collect_array(
                py,
                labels.map(|label| if *label == Label::Null { &Label::Int(0) } else { label }),
            )?,
            None,
            null_mask,
        ));
    } else if as_objects {
        return Ok((labels::collect_array(py, labels)?, None, null_mask));
    }
    let texts = labels.map(|label| label.as_text().unwrap_or_default());
    let mut offsets = memory::allocate_with_capacity(texts.len() + 1)?;
    let mut bytes = memory::allocate_with_capacity(texts.clone().map(str::len).sum())?;
    offsets.push(0);
    for text in texts {
        bytes.extend_from_slice(text.as_bytes());
        offsets.push(bytes.len() as i64);
    }
    Ok((PyArray1::from_vec(py, offsets).into_any(), Some(PyArray1::from_vec(py, bytes)), null_mask))
}

/// Returns one key per row of `columns`, in row order. Each column is one component of the keys.
pub fn parse_keys(columns: &[Bound<PyAny>]) -> PyResult<Keys> {
    let columns = columns
        .iter()
        .map(|column| input::extract_column(column, Argument::By))
        .collect::<PyResult<Vec<_>>>()?;
    let width = columns.len();
    let group_count = columns.first().map_or(0, |column| column.len);
    let mut scratch = Scratch::default();
    if columns.iter().any(|column| column.len != group_count) {
        return Err(serialization::make_invalid_counts_error().into());
    }
    let labels = memory::try_collect(
        (0..width * group_count)
            .map(|index| columns[index % width].read_label(index / width, &mut scratch)),
    )?;
    Ok(Keys { labels, width })
}

/// Same as `parse_keys`, for columns that have a new key for each of `groups`.
pub fn parse_new_keys(columns: &[Bound<PyAny>], groups: &Keys) -> PyResult<Keys> {
    let keys = parse_keys(columns)?;
    match keys.width == 0 || keys.count() == groups.count() {
        true => Ok(keys),
        false => Err(serialization::make_invalid_counts_error().into()),
    }
}
