//! `_core.Scan`: the files and columns to read, and what reading them has shown.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::errors::make_value_error;
use super::execution::{ThreadsOption, run_single_threaded};
use super::labels;
use super::scan_driver::{ScanDriver, ScanError, ScanOutput};
use crate::error::Result;
use crate::scan::{
    ColumnRequest, FileRequest, Format, Role, Scan, ScanRequest, TextTypes, Token, ValueKind,
};

/// Matched keys of a JSON object are tracked in a 64-bit mask.
const MAX_COLUMN_COUNT: usize = 64;

/// Python's `ScanColumn`: the name, the argument, the role, the separator, and whether it is optional.
#[derive(FromPyObject)]
struct PyColumnRequest(String, String, String, Option<String>, bool);

/// Python's `TextTypes`.
#[derive(FromPyObject)]
struct PyTextTypes(bool, bool, bool, Vec<String>, Vec<String>);

#[pyclass(frozen, name = "Scan", module = "fbeta._core")]
pub struct PyScan(Scan);

#[pymethods]
impl PyScan {
    /// Each of `files` is a path, and a dict of the values in its hive partition.
    #[new]
    fn new(
        format: &str,
        files: Vec<(PathBuf, Bound<PyDict>)>,
        columns: Vec<PyColumnRequest>,
        types: PyTextTypes,
        block_bytes: usize,
    ) -> PyResult<Self> {
        if columns.len() > MAX_COLUMN_COUNT {
            return Err(make_value_error(
                format!("{} columns are named, but the limit is {MAX_COLUMN_COUNT}", columns.len()),
                "",
            ));
        }
        let format = match format {
            "parquet" => Format::Parquet,
            "csv" => Format::Csv,
            _ => Format::Json,
        };
        let columns: Vec<_> = columns.into_iter().map(PyColumnRequest::into_request).collect();
        let make_file = |(path, values): (PathBuf, Bound<PyDict>)| {
            let get_value = |column: &ColumnRequest| -> PyResult<_> {
                let value = if values.is_empty() { None } else { values.get_item(&column.name)? };
                Ok(value.map(|value| labels::extract_label(&value)).transpose()?)
            };
            PyResult::Ok(FileRequest::new(
                path,
                columns.iter().map(get_value).collect::<PyResult<_>>()?,
            ))
        };
        let files = files.into_iter().map(make_file).collect::<PyResult<_>>()?;
        let PyTextTypes(
            labels_are_numbers,
            has_decimal_comma,
            names_are_labels,
            ignored_tokens,
            listed_labels,
        ) = types;
        let types = TextTypes {
            labels_are_numbers,
            has_decimal_comma,
            names_are_labels,
            ignored_tokens,
            listed_labels,
        };
        Ok(Self(Scan::new(ScanRequest::new(format, files, columns, types, block_bytes.max(1)))))
    }

    /// Reads the first batch, for the kinds of its values.
    fn read_sample(&self, py: Python) -> Result<()> {
        let read = || self.0.next_work_item().and_then(|(_, mut item)| item.next()).transpose();
        run_single_threaded(py, usize::MAX, read).map(drop)
    }

    /// Reads all batches as `ScanDriver` does, and returns the results of `bind_batch`. An error
    /// is first passed to `locate_error`, with the file index and the row count of each segment of
    /// its batch, and the number of earlier rows in each file.
    fn read_all(
        &self,
        bind_batch: Option<Py<PyAny>>,
        locate_error: &Bound<PyAny>,
        progress: Option<Py<PyAny>>,
        threads: ThreadsOption,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let (py, mut output) = (locate_error.py(), ScanOutput::default());
        let driver = ScanDriver::new(&self.0, bind_batch.as_ref());
        let result = threads
            .run(py, usize::MAX, |threads| Ok(driver.run(threads, progress.as_ref(), &mut output)));
        let error = match result? {
            Ok(()) => {
                return Ok(output.results.iter().map(|result| result.clone_ref(py)).collect());
            }
            Err(ScanError::Core(error)) => PyErr::from(error),
            Err(ScanError::Python(error)) => error,
        };
        let segments =
            output.error_segments.iter().map(|segment| (segment.file_index, segment.row_count));
        locate_error.call1((error.value(py), Vec::from_iter(segments), output.file_row_counts))?;
        Err(error)
    }

    /// Searches the files for the optional columns; `list_value_kinds` then has the result.
    fn find_columns(&self, py: Python) -> Result<()> {
        run_single_threaded(py, usize::MAX, || self.0.find_columns())
    }

    /// Returns, for each JSON file of which a row has been read: its index, the keys of its first
    /// row, and a bit for each column that some row has.
    fn list_json_schemas(&self) -> Vec<(usize, Vec<String>, u64)> {
        let schemas = self.0.request.files.iter().enumerate().filter_map(|(index, file)| {
            Some((index, file.json_keys.get()?.clone(), file.stored_columns.load(Relaxed)))
        });
        schemas.collect()
    }

    /// Returns, for each column, the names of the kinds of value that it has had so far.
    fn list_value_kinds(&self) -> Vec<Vec<&'static str>> {
        let request = &self.0.request;
        let names = [
            (ValueKind::Column, "column"),
            (ValueKind::Number, "number"),
            (ValueKind::Text, "text"),
            (ValueKind::JsonString, "json_string"),
            (ValueKind::DecimalComma, "decimal_comma"),
            (ValueKind::AmbiguousPoint, "ambiguous_point"),
            (ValueKind::NameIsLabel, "name_is_label"),
            (ValueKind::TypedString, "typed_string"),
            (ValueKind::TypedNumber, "typed_number"),
        ];
        let list_names = |column_index| {
            let seen = names
                .iter()
                .filter(|(value_kinds, _)| request.has_value_kind(column_index, *value_kinds));
            seen.map(|(_, name)| *name).collect()
        };
        (0..request.columns.len()).map(list_names).collect()
    }
}

impl PyColumnRequest {
    fn into_request(self) -> ColumnRequest {
        let Self(name, argument, role, separator, is_optional) = self;
        let role = match role.as_str() {
            "label" => Role::Label,
            "number" => Role::Number,
            "key" => Role::Key,
            _ => Role::Id,
        };
        ColumnRequest { name, argument, role, separator, is_optional }
    }
}

/// Returns what the text of a key spells: `None`, a boolean, a number, or else `text` itself.
#[pyfunction]
pub fn parse_identifier<'py>(
    text: &Bound<'py, pyo3::types::PyString>,
) -> PyResult<Bound<'py, PyAny>> {
    use pyo3::IntoPyObjectExt;
    let py = text.py();
    match crate::scan::parse_identifier(text.to_str()?) {
        Token::Missing => Ok(py.None().into_bound(py)),
        Token::Boolean(value) => value.into_bound_py_any(py),
        Token::Integer(value) => value.into_bound_py_any(py),
        Token::Float(value) => value.into_bound_py_any(py),
        Token::Text => Ok(text.clone().into_any()),
    }
}
