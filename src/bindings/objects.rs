//! Columns of Python objects: lists, tuples, object arrays, and rows of those.
#![allow(unsafe_code)]

use std::sync::Arc;

use pyo3::exceptions::PyOverflowError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyList, PyString, PyTuple};

use super::errors::{get_type_name, make_value_error, suppress_exception};
use super::labels;
use crate::column::{
    Chunk, Column, Item, NumberType, Objects, Offsets, Rounding, RowShape, StoredNumbers, Strided,
    Validity, Values, make_inexact_score_error,
};
use crate::error::{ElementError, Error, Result};
use crate::label::Label;
use crate::memory;

pub enum ObjectSequence {
    List(Py<PyList>),
    Tuple(Py<PyTuple>),
    /// The object pointers of a numpy array.
    Array(Strided),
    /// A concatenation of lists and tuples, and the start offset of each, followed by the total
    /// length.
    Rows(Vec<ObjectSequence>, Vec<i64>),
}

impl ObjectSequence {
    /// Returns a view of `object` and its length, or `None` unless it is a list or a tuple.
    pub fn from_object(object: &Bound<PyAny>) -> Option<(Self, usize)> {
        match object.cast::<PyList>() {
            Ok(list) => Some((Self::List(list.clone().unbind()), list.len())),
            Err(_) => object
                .cast::<PyTuple>()
                .ok()
                .map(|tuple| (Self::Tuple(tuple.clone().unbind()), tuple.len())),
        }
    }

    /// Calls `visit` with the object at `start + i` and `out[i]`, for each index `i` of `out`. The
    /// object is borrowed: `visit` must clone it before it runs any Python code.
    #[inline(always)]
    fn for_each_object<'py, T>(
        &self,
        py: Python<'py>,
        start: usize,
        out: &mut [T],
        mut visit: impl FnMut(Borrowed<'_, 'py, PyAny>, &mut T) -> Result<()>,
    ) -> Result<()> {
        let (rows, starts) = match self {
            Self::Rows(rows, starts) => (&rows[..], &starts[..]),
            _ => (std::slice::from_ref(self), &[0, i64::MAX][..]),
        };
        let (mut row, mut visited_count) =
            (starts.partition_point(|&row_start| row_start as usize <= start) - 1, 0);
        while visited_count < out.len() {
            let first_index = start + visited_count - starts[row] as usize;
            let len =
                (starts[row + 1] as usize - start - visited_count).min(out.len() - visited_count);
            let slots = &mut out[visited_count..visited_count + len];
            // SAFETY: the GIL is held and the containers are alive. Both calls check their bounds,
            // and an object array holds pointers to live objects, or null for `None`.
            unsafe {
                match &rows[row] {
                    Self::List(list) => visit_objects(py, slots, &mut visit, |index| {
                        ffi::PyList_GetItem(list.as_ptr(), (first_index + index) as isize)
                    }),
                    Self::Tuple(tuple) => visit_objects(py, slots, &mut visit, |index| {
                        ffi::PyTuple_GetItem(tuple.as_ptr(), (first_index + index) as isize)
                    }),
                    Self::Array(items) => visit_objects(py, slots, &mut visit, |index| {
                        let pointer = items
                            .item(first_index + index)
                            .as_ptr()
                            .cast::<*mut ffi::PyObject>()
                            .read_unaligned();
                        if pointer.is_null() { ffi::Py_None() } else { pointer }
                    }),
                    Self::Rows(..) => unreachable!("rows do not nest"),
                }
            }
            .map_err(|error| error.offset_index(visited_count))?;
            (row, visited_count) = (row + 1, visited_count + len);
        }
        Ok(())
    }

    fn read_object<T>(&self, index: usize, read: impl Fn(&Bound<PyAny>) -> Result<T>) -> Result<T> {
        let mut out = [None];
        Python::attach(|py| {
            self.for_each_object(py, index, &mut out, |object, slot| {
                read(&object.to_owned()).map(|value| *slot = Some(value))
            })
        })?;
        Ok(out[0].take().expect("for_each_object fills the slot"))
    }
}

/// Calls `visit` with the object `get_pointer(i)` and `slots[i]`, for each index `i` of `slots`.
///
/// # Safety
/// `get_pointer` must return a live object, or null with a Python error set.
#[inline(always)]
unsafe fn visit_objects<'py, T>(
    py: Python<'py>,
    slots: &mut [T],
    visit: &mut impl FnMut(Borrowed<'_, 'py, PyAny>, &mut T) -> Result<()>,
    get_pointer: impl Fn(usize) -> *mut ffi::PyObject,
) -> Result<()> {
    for (index, slot) in slots.iter_mut().enumerate() {
        // SAFETY: the caller guarantees that `get_pointer` returns a live object or null.
        let Some(object) = (unsafe { Borrowed::from_ptr_or_opt(py, get_pointer(index)) }) else {
            PyErr::take(py);
            return Err(Error::invalid("a list of labels shrank while it was being read", ""));
        };
        visit(object, slot).map_err(|error| error.offset_index(index))?;
    }
    Ok(())
}

/// Returns a ragged column with one row for each collection in `rows`.
pub fn view_ragged_rows(rows: &Bound<PyAny>, name: &str) -> PyResult<Column> {
    let (mut sequences, mut starts, mut null_mask) = (Vec::new(), vec![0], Vec::new());
    for row in rows.try_iter()? {
        let row = row?;
        let row_sequence = match ObjectSequence::from_object(&row) {
            None if labels::extract_label(&row) != Ok(Label::Null) || row.hasattr("__len__")? => {
                ObjectSequence::from_object(&materialize_row(&row, name, sequences.len())?)
            }
            row_sequence => row_sequence,
        };
        memory::push(&mut null_mask, u8::from(row_sequence.is_none()))?;
        let (sequence, len) = row_sequence
            .unwrap_or_else(|| (ObjectSequence::Tuple(PyTuple::empty(row.py()).unbind()), 0));
        let end = starts[sequences.len()] + len as i64;
        memory::push(&mut starts, end)?;
        memory::push(&mut sequences, sequence)?;
    }
    let (row_count, len) = (sequences.len(), starts[sequences.len()] as usize);
    let validity = null_mask.contains(&1).then(|| Validity {
        flags: StoredNumbers::new(NumberType::Bool, Strided::from_vec(null_mask)),
        marks_present: false,
    });
    let offsets = Offsets::new(
        row_count,
        len,
        Some((
            StoredNumbers::new(NumberType::I64, Strided::from_vec(memory::copy_slice(&starts)?)),
            0,
        )),
        validity,
    );
    let values = Values::Objects(Arc::new(ObjectSequence::Rows(sequences, starts)));
    Ok(Column::new(vec![Chunk::new(len, values, None)], RowShape::Ragged(Arc::new(offsets))))
}

/// Converts a `row` such as a set or an array to a list or a tuple. `name` and `index` appear in
/// the error message.
fn materialize_row<'py>(
    row: &Bound<'py, PyAny>,
    name: &str,
    index: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let is_scalar_or_dict = row.is_instance_of::<PyString>()
        || row.is_instance_of::<PyBytes>()
        || row.is_instance_of::<PyDict>();
    if is_scalar_or_dict || row.len().is_err() {
        let problem = format!(
            "{name} at row {index} has type {}, expected a list, tuple, set or array",
            get_type_name(row)
        );
        return Err(make_value_error(
            problem,
            "put a single label in a list, and split a string into its labels",
        ));
    }
    match row.getattr_opt("tolist")? {
        Some(tolist) => tolist.call0(),
        None => row.py().get_type::<PyTuple>().call1((row,)),
    }
}

impl Objects for ObjectSequence {
    fn encode(
        &self,
        start: usize,
        encode_item: &mut dyn FnMut(Item) -> Result<u32>,
        out: &mut [u32],
    ) -> Result<()> {
        // Most rows refer to a few distinct objects, so a direct-mapped cache keyed by object
        // address usually has the code. The cache owns a reference to each object, which prevents
        // its address from being reused.
        Python::attach(|py| {
            let cache_size = if out.len() < 512 { 32 } else { 1024 };
            let mut cache: Vec<Option<(Bound<PyAny>, u32)>> = vec![None; cache_size];
            self.for_each_object(
                py,
                start,
                out,
                #[inline(always)]
                |object, slot| {
                    let hash =
                        (object.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
                    *slot = match &mut cache[hash as usize & (cache_size - 1)] {
                        _ if *slot != 0 => *slot,
                        Some((cached, cached_code)) if cached.is(object) => *cached_code,
                        // Reading a string is cheap and runs no Python code, so a string never
                        // evicts an entry. A string with one reference cannot occur again, so it is
                        // not cached.
                        cache_entry
                            if (cache_entry.is_some() || is_uniquely_referenced(object))
                                && labels::cast_exact_string(&object).is_some() =>
                        {
                            encode_item(labels::extract_item(&object)?)?
                        }
                        cache_entry => {
                            let object = object.to_owned();
                            let new_code = encode_item(labels::extract_item(&object)?)?;
                            cache_entry.insert((object, new_code)).1
                        }
                    };
                    Ok(())
                },
            )
        })
    }

    fn read_label(&self, row: usize) -> Result<Label> {
        self.read_object(row, labels::extract_label)
    }

    fn read_floats(&self, start: usize, rounding: Rounding, out: &mut [f64]) -> Result<()> {
        Python::attach(|py| {
            self.for_each_object(py, start, out, |object, slot| {
                *slot = object.cast::<PyFloat>().map_or_else(
                    |_| extract_float(&object.to_owned(), rounding),
                    |float| Ok(float.value()),
                )?;
                Ok(())
            })
        })
    }

    fn is_null(&self, row: usize) -> bool {
        self.read_object(row, |object| Ok(labels::is_missing(object))) == Ok(true)
    }
}

fn is_uniquely_referenced(object: Borrowed<PyAny>) -> bool {
    // SAFETY: the pointer is to a live object.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) == 1 }
}

fn extract_float(object: &Bound<PyAny>, rounding: Rounding) -> Result<f64> {
    let value = match object.extract::<f64>() {
        Err(_) if labels::is_missing(object) => return Ok(f64::NAN),
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => f64::INFINITY,
        value => suppress_exception(object.py(), value)?.ok_or(ElementError::NotANumber)?,
    };
    if rounding == Rounding::Nearest {
        return Ok(value);
    }
    match object.call_method0("__index__") {
        Ok(integer) => {
            if integer.ne(value).unwrap_or(false) {
                Err(make_inexact_score_error())
            } else {
                Ok(value)
            }
        }
        Err(_) => Ok(if object.lt(value).unwrap_or(false) { value.next_down() } else { value }),
    }
}
