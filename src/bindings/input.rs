//! The `_core.Column` class, and conversion of Python arguments to columns.

use numpy::PyUntypedArray;
use pyo3::prelude::*;

use super::errors::{make_type_error, make_value_error};
use super::numpy_arrays;
use super::objects::ObjectSequence;
use crate::column::arrow::{ArrowColumn, KeyType};
use crate::column::{Column, Values};
use crate::error::{Argument, Result};
use crate::source::{InputFormat, SourceInput};

#[pyclass(frozen, name = "Column", module = "fbeta._core")]
pub struct PyColumn {
    pub input: SourceInput,
    #[pyo3(get)]
    pub key_type: Option<KeyType>,
    /// Whether the column is an ordered categorical.
    pub ordered: bool,
    /// If its rows are lists of structs: the name and the lists of each struct field.
    pub fields: Vec<(String, Result<Column>)>,
}

impl PyColumn {
    pub fn new(values: Column, format: InputFormat) -> Self {
        Self {
            input: SourceInput { values, format },
            key_type: None,
            ordered: false,
            fields: Vec::new(),
        }
    }
}

impl From<ArrowColumn> for PyColumn {
    fn from(ArrowColumn { column, key_type, ordered, fields }: ArrowColumn) -> Self {
        Self { key_type, ordered, fields, ..column.into() }
    }
}

impl From<Column> for PyColumn {
    fn from(column: Column) -> Self {
        Self::new(column, InputFormat::Unwrapped)
    }
}

/// Returns a view of `argument`, which is a numpy array, a list, a tuple or a `_core.Column`.
pub fn extract_input(argument: &Bound<PyAny>, name: Argument) -> PyResult<SourceInput> {
    let column = if let Ok(array) = argument.cast::<PyUntypedArray>() {
        numpy_arrays::view_array(array, name.name())?
    } else if let Some((sequence, len)) = ObjectSequence::from_object(argument) {
        Column::from_values(len, Values::Objects(std::sync::Arc::new(sequence)))
    } else if let Ok(column) = argument.cast_exact::<PyColumn>() {
        if !column.get().fields.is_empty() {
            return Err(make_value_error(
                format!("{name} has lists of structs"),
                "wrap it in fbeta.spans if they are entities, or select one field",
            ));
        }
        let SourceInput { values, format } = column.get().input.clone();
        return Ok(SourceInput { values: values.with_name(name), format });
    } else {
        return Err(make_type_error(name.name(), "an array or a list", argument));
    };
    Ok(SourceInput { values: column.with_name(name), format: InputFormat::Unwrapped })
}

/// Same as `extract_input`, but rejects sparse and wrapped inputs. The shape is unchanged.
pub fn extract_column(argument: &Bound<PyAny>, name: Argument) -> PyResult<Column> {
    match extract_input(argument, name)? {
        SourceInput { values, format: InputFormat::Unwrapped } => Ok(values),
        _ => Err(make_value_error(
            format!("{name} is sparse or has several labels per row, which is not supported here"),
            "pass a dense array",
        )),
    }
}

impl FromPyObject<'_, '_> for Argument {
    type Error = PyErr;

    fn extract(name: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let name = name.extract::<&str>()?;
        Ok(Self::NAMED
            .into_iter()
            .find(|&(_, argument_name)| argument_name == name)
            .map_or(Self::Other, |(argument, _)| argument))
    }
}
