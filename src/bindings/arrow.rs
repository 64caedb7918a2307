//! Arrow data through the PyCapsule interface, read in place.
//!
//! arrow-rs supplies the C structs, which release their buffers when dropped. Its readers take
//! only record batches and would copy unaligned buffers, so the buffers are viewed directly.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Arc, Mutex};

use arrow_data::ffi::FFI_ArrowArray as Array;
use arrow_schema::ffi::FFI_ArrowSchema as Schema;
use arrow_schema::{DataType, Field};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::errors::make_value_error;
use super::input::PyColumn;
use crate::column::Column;
use crate::column::arrow::ColumnViewBuilder;
use crate::memory;

/// `ArrowArrayStream` of the C stream interface.
#[repr(C)]
struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut Schema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut Array) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

// SAFETY: the interface lets a stream be used from any thread, one at a time.
unsafe impl Send for Stream {}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: `self` owns the live stream, which is released only here.
            unsafe { release(self) }
        }
    }
}

impl Stream {
    /// Calls `callback` to fill `out`. Releases the GIL, which the producer's threads may need.
    fn call_stream_callback<T: Send>(
        &mut self,
        py: Python,
        callback: Option<unsafe extern "C" fn(*mut Self, *mut T) -> c_int>,
        mut out: T,
    ) -> PyResult<T> {
        let callback = callback.ok_or_else(make_already_consumed_error)?;
        // SAFETY: the stream is live, and `out` is an empty struct for the producer to fill.
        if py.detach(|| unsafe { callback(self, &mut out) }) == 0 {
            return Ok(out);
        }
        // SAFETY: after a failure, `get_last_error` returns null or a string that is valid until
        // the next call on the stream.
        let message = unsafe {
            let text = self.get_last_error.map(|get| get(self)).filter(|text| !text.is_null());
            text.map_or("no reason given".into(), |text| CStr::from_ptr(text).to_string_lossy())
        };
        // The interface reports errors only as text. A Python producer includes the name of its
        // exception, which identifies a `KeyboardInterrupt`.
        py.check_signals()?;
        let last_line = message.trim_end().lines().last().unwrap_or_default();
        if message.contains("Python exception: ") && last_line == "KeyboardInterrupt" {
            return Err(PyKeyboardInterrupt::new_err(()));
        }
        Err(PyRuntimeError::new_err(format!("the Arrow stream failed: {message}")))
    }
}

fn make_already_consumed_error() -> PyErr {
    make_value_error("this Arrow data has been read already", "export it again")
}

/// An iterator over the arrays of one exported array or stream. All have the type `schema`.
struct Export {
    schema: Schema,
    single_array: Option<Array>,
    stream: Option<Stream>,
}

impl Export {
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        let get_pointer = |capsule: &Bound<PyAny>, name| {
            PyResult::Ok(capsule.cast::<PyCapsule>()?.pointer_checked(Some(name))?.as_ptr())
        };
        if source.hasattr("__arrow_c_array__")? {
            let capsules: (Bound<PyAny>, Bound<PyAny>) =
                source.call_method0("__arrow_c_array__")?.extract()?;
            let schema = get_pointer(&capsules.0, c"arrow_schema")?;
            let array = get_pointer(&capsules.1, c"arrow_array")?;
            // SAFETY: the capsule names guarantee the pointer types. `from_raw` moves each struct
            // out and marks the original as released, so the capsules do not release it again.
            let (schema, array) =
                unsafe { (Schema::from_raw(schema.cast()), Array::from_raw(array.cast())) };
            if array.is_released() || schema.release().is_none() {
                return Err(make_already_consumed_error());
            }
            return Ok(Self { schema, single_array: Some(array), stream: None });
        }
        let capsule = source.call_method0("__arrow_c_stream__")?;
        let original = get_pointer(&capsule, c"arrow_array_stream")?.cast::<Stream>();
        // SAFETY: the capsule name guarantees the pointer type. Clearing `release` in the original
        // moves ownership to `stream`.
        let mut stream = unsafe {
            let stream = original.read();
            (*original).release = None;
            stream
        };
        let schema = stream.call_stream_callback(
            source.py(),
            stream.release.and(stream.get_schema),
            Schema::empty(),
        )?;
        Ok(Self { schema, single_array: None, stream: Some(stream) })
    }

    fn next_array(&mut self, py: Python) -> PyResult<Option<Array>> {
        let Some(stream) = &mut self.stream else {
            return Ok(self.single_array.take());
        };
        let array = stream.call_stream_callback(py, stream.get_next, Array::empty())?;
        if array.is_released() {
            self.stream = None;
        }
        Ok((!array.is_released()).then_some(array))
    }
}

fn parse_field(schema: &Schema, name: &str) -> PyResult<Field> {
    // Polars exports Int128 in a private format that has the layout of a 128-bit decimal.
    if schema.format() == "_pli128" {
        return Ok(Field::new("", DataType::Decimal128(38, 0), true));
    }
    Field::try_from(schema).map_err(|error| {
        make_value_error(
            format!("{name} has an Arrow type that cannot be read ({error})"),
            "cast it to integers, floats or strings",
        )
    })
}

/// Imports all arrays of `source` as one column. `name` appears in error messages.
pub fn import_column(source: &Bound<PyAny>, name: &str, as_key: bool) -> PyResult<PyColumn> {
    let mut export = Export::new(source)?;
    let field = parse_field(&export.schema, name)?;
    let table_field = match field.data_type() {
        DataType::Struct(fields) if fields.len() == 1 => Some(&*fields[0]),
        DataType::Struct(fields) => {
            return Err(make_value_error(
                format!("{name} must be one column, got a table of {} columns", fields.len()),
                "select one column of the table",
            ));
        }
        _ => None,
    };
    let mut arrays = Vec::new();
    while let Some(array) = export.next_array(source.py())? {
        memory::check_free_memory_periodically(arrays.len())?;
        memory::push(&mut arrays, Arc::new(array))?;
    }
    Ok(ColumnViewBuilder::new(name, as_key)
        .view_field(table_field.unwrap_or(&field), |viewer| {
            Column::concatenate(memory::try_collect(arrays.iter().map(
                |array| match table_field {
                    Some(table_field) => viewer.view_batch_column(table_field, array, 0),
                    None => viewer.view_array(&field, array),
                },
            ))?)
        })?
        .into())
}

/// A reader of the record batches of an Arrow stream.
#[pyclass(frozen, name = "BatchStream", module = "fbeta._core")]
pub struct PyBatchStream {
    export: Mutex<Export>,
    /// The names of the stream's columns.
    #[pyo3(get)]
    names: Vec<String>,
}

#[pymethods]
impl PyBatchStream {
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        let export = Export::new(source)?;
        if export.schema.format() != "+s" {
            return Err(make_value_error(
                "source is a single column, not a table",
                "pass columns to fbeta.count",
            ));
        }
        let names =
            export.schema.children().map(|field| field.name().unwrap_or_default().into()).collect();
        Ok(Self { export: Mutex::new(export), names })
    }

    /// Returns columns of the next batch, or `None` at the end of the stream. `projection` lists
    /// the index of each column to read, and whether it is a group key.
    fn read(&self, py: Python, projection: Vec<(usize, bool)>) -> PyResult<Option<Vec<PyColumn>>> {
        let mut export = self.export.try_lock().ok().ok_or_else(make_already_consumed_error)?;
        let Some(batch) = export.next_array(py)?.map(Arc::new) else {
            return Ok(None);
        };
        let view_column = |(index, as_key): (usize, bool)| {
            let name = format!("the column {:?}", self.names[index]);
            let field = parse_field(export.schema.child(index), &name)?;
            let viewer = ColumnViewBuilder::new(&name, as_key);
            Ok(viewer
                .view_field(&field, |viewer| viewer.view_batch_column(&field, &batch, index))?
                .into())
        };
        projection.into_iter().map(view_column).collect::<PyResult<_>>().map(Some)
    }
}
