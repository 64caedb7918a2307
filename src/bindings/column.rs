//! The constructors and accessors of `_core.Column`.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::errors::make_value_error;
use super::execution::run_with_gil;
use super::input::{PyColumn, extract_column, extract_input};
use super::{arrow, labels, objects};
use crate::column::{
    Column, DictionaryValues, NumberType, Numbers, Offsets, Rounding, RowShape, StoredNumbers,
    Validity, Values,
};
use crate::error::{Argument, Result};
use crate::label::Label;
use crate::memory::{self, Scratch};
use crate::source::{InputFormat, SourceInput};

/// Returns a view of the numbers in `array`, or `None` if it has no chunks.
fn extract_stored_numbers(array: &Bound<PyAny>, name: Argument) -> PyResult<Option<StoredNumbers>> {
    match extract_column(array, name)?.chunks.pop().map(|chunk| chunk.values) {
        Some(Values::Numbers(Numbers::Stored(stored))) => Ok(Some(stored)),
        None => Ok(None),
        Some(_) => Err(make_value_error(
            format!("{name} has a mask, codes or offsets that are not numbers"),
            "",
        )),
    }
}

#[pymethods]
impl PyColumn {
    /// Imports an Arrow array or stream. With `as_key`, temporal types are read as their underlying
    /// integers.
    #[staticmethod]
    #[pyo3(signature = (source, name, as_key=false))]
    fn from_arrow(source: &Bound<PyAny>, name: &str, as_key: bool) -> PyResult<Self> {
        arrow::import_column(source, name, as_key)
    }

    /// Returns `values` with the elements marked as missing where the boolean array `mask` is true.
    #[staticmethod]
    fn from_masked(values: &Bound<PyAny>, mask: &Bound<PyAny>, name: Argument) -> PyResult<Self> {
        let (mut values, flags) =
            (extract_column(values, name)?, extract_stored_numbers(mask, name)?);
        values.validate_same_shape(&extract_column(mask, name)?)?;
        if let (Some(flags @ StoredNumbers { number_type: NumberType::Bool, .. }), [chunk]) =
            (flags, &mut values.chunks[..])
        {
            chunk.validity = Some(Validity { flags, marks_present: false });
        }
        Ok(values.into())
    }

    /// Returns a dictionary-encoded column. `codes` are indices into `categories`, or -1 for
    /// missing.
    #[staticmethod]
    fn from_codes(
        codes: &Bound<PyAny>,
        categories: &Bound<PyAny>,
        name: Argument,
    ) -> PyResult<Self> {
        let (mut codes, categories) =
            (extract_column(codes, name)?, extract_column(categories, name)?);
        // Objects are parsed now, so that counting needs no GIL.
        let parse_category = |index| Ok(categories.read_label(index, &mut Scratch::default()));
        let parsed = memory::try_collect::<_, PyErr>(
            (0..if categories.contains_objects() { categories.len } else { 0 }).map(parse_category),
        )?;
        let dictionary = Arc::new(DictionaryValues { chunks: categories.chunks, parsed });
        for chunk in &mut codes.chunks {
            if let Values::Numbers(indices) = &chunk.values {
                chunk.values = Values::Dictionary(indices.clone(), dictionary.clone());
            }
        }
        Ok(codes.into())
    }

    /// Reinterprets the bits of `values`: floats as integers of the same width, and, if `bfloat16`,
    /// int16 as bfloat16.
    #[staticmethod]
    fn reinterpret(values: &Bound<PyAny>, bfloat16: bool) -> PyResult<Self> {
        let mut values = extract_column(values, Argument::Other)?;
        let convert_type = |number_type| match number_type {
            NumberType::I16 if bfloat16 => NumberType::BF16,
            NumberType::F16 | NumberType::BF16 => NumberType::I16,
            NumberType::F32 => NumberType::I32,
            NumberType::F64 => NumberType::I64,
            other => other,
        };
        values.chunks.iter_mut().for_each(|chunk| *chunk = chunk.reinterpret(&convert_type));
        Ok(values.into())
    }

    /// Returns a view of a matrix in compressed sparse row (CSR) format.
    #[staticmethod]
    fn from_csr(
        shape: [usize; 2],
        indptr: &Bound<PyAny>,
        indices: &Bound<PyAny>,
        data: &Bound<PyAny>,
        name: Argument,
    ) -> PyResult<Self> {
        let (mut values, column_indices) =
            (extract_column(data, name)?, extract_column(indices, name)?);
        if extract_column(indptr, name)?.len != shape[0] + 1 || column_indices.len < values.len {
            return Err(make_value_error(
                format!("{name} is a sparse matrix whose indptr or indices do not fit its shape"),
                "",
            ));
        }
        values.row_shape = RowShape::Ragged(Arc::new(Offsets::new(
            shape[0],
            values.len,
            extract_stored_numbers(indptr, name)?.map(|offsets| (offsets, 0)),
            None,
        )));
        Ok(Self::new(values, InputFormat::Sparse(shape, Box::new(column_indices))))
    }

    /// Returns a ragged column with one row for each Python collection in `rows`.
    #[staticmethod]
    fn from_ragged(rows: &Bound<PyAny>, name: &str) -> PyResult<Self> {
        run_with_gil(|| objects::view_ragged_rows(rows, name)).map(Self::from)
    }

    /// Concatenates the rows of `columns`. With `as_row`, each column becomes one row.
    #[staticmethod]
    fn concatenate(columns: &Bound<PyAny>, as_row: bool, name: Argument) -> PyResult<Self> {
        let extract_rows = |column: PyResult<Bound<PyAny>>| {
            extract_column(&column?, name)
                .map(|column| if as_row { column.into_row() } else { column })
        };
        Ok(Column::concatenate(memory::try_collect(columns.try_iter()?.map(extract_rows))?)?.into())
    }

    /// Returns `values` as a `Column`. Ragged rows of equal length become a dense array.
    #[staticmethod]
    fn from_dense(values: &Bound<PyAny>, name: Argument) -> PyResult<Self> {
        Ok(extract_column(values, name)?.into_dense()?.into())
    }

    /// Returns `values` with empty strings treated as missing.
    #[staticmethod]
    fn mark_empty_strings_missing(values: &Bound<PyAny>) -> PyResult<Self> {
        let SourceInput { mut values, format } = extract_input(values, Argument::Other)?;
        values.empty_string_is_missing = matches!(format, InputFormat::Unwrapped);
        Ok(Self::new(values, format))
    }

    /// The names of the struct fields, if the rows are lists of structs.
    /// Returns the column of lists of structs that has these `fields`, each a name and its lists.
    #[staticmethod]
    fn from_fields(fields: Vec<(String, PyRef<Self>)>) -> Self {
        let column =
            fields.first().map(|(_, field)| field.input.values.clone()).unwrap_or_default();
        let fields = fields.into_iter().map(|(name, field)| (name, Ok(field.input.values.clone())));
        Self { fields: fields.collect(), ..column.into() }
    }

    #[getter]
    fn field_names(&self) -> Vec<&str> {
        self.fields.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Returns the lists of the struct field at `index` of `field_names`.
    fn get_field(&self, index: usize) -> Result<Self> {
        self.fields[index].1.clone().map(Self::from)
    }

    /// Returns the values at `index` of the last axis, or `None` unless this is a numeric array.
    fn select_last_axis(&self, index: usize) -> Option<Self> {
        self.input.as_unwrapped()?.select_last_axis(index).map(Self::from)
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.input.shape())
    }

    #[getter]
    fn is_ragged(&self) -> bool {
        self.input.as_unwrapped().is_some_and(Column::is_ragged)
    }

    /// Returns all values as a flat float64 array, with NaN for missing values.
    fn to_floats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let values = &self.input.values;
        Ok(PyArray1::from_vec(
            py,
            memory::copy_slice(values.read_floats(
                0..values.len,
                Rounding::Down,
                &mut Scratch::default(),
            )?)?,
        ))
    }

    /// Returns the dictionary values of an ordered categorical column, and `None` for any other
    /// column. Floats are returned as floats, not converted to labels.
    fn list_categories<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(column) = self.input.as_unwrapped().filter(|_| self.ordered) else {
            return Ok(None);
        };
        let (mut chunks, mut previous_dictionary) = (Vec::new(), None);
        for chunk in &column.chunks {
            if let Values::Dictionary(_, dictionary) = &chunk.values
                && previous_dictionary.replace(Arc::as_ptr(dictionary))
                    != Some(Arc::as_ptr(dictionary))
            {
                dictionary
                    .chunks
                    .iter()
                    .try_for_each(|chunk| memory::push(&mut chunks, chunk.clone()))?;
            }
        }
        let (categories, mut scratch) = (Column::new(chunks, RowShape::Flat), Scratch::default());
        if categories.number_type().is_some_and(NumberType::is_float) {
            return Ok(Some(Self::from(categories).to_floats(py)?.into_any()));
        }
        let category_labels =
            (0..categories.len).map(|index| categories.read_label(index, &mut scratch));
        labels::to_array(py, &memory::try_collect(category_labels)?).map(Some)
    }
}

/// Returns the dtype code of `column`: `b` for booleans, `i` for integers, `e`, `f` or `d` for
/// floats (as in numpy), `E` for bfloat16, and `O` for any other type.
pub fn get_column_dtype_code(column: &Column) -> char {
    let dictionary_type = column.chunks.first().and_then(|chunk| match &chunk.values {
        Values::Dictionary(_, dictionary) => {
            Column::new(dictionary.chunks.clone(), RowShape::Flat).number_type()
        }
        _ => None,
    });
    match column.number_type().or(dictionary_type) {
        Some(NumberType::Bool | NumberType::Bits(_)) => 'b',
        Some(NumberType::F16) => 'e',
        Some(NumberType::BF16) => 'E',
        Some(NumberType::F32) => 'f',
        Some(NumberType::F64) => 'd',
        Some(_) => 'i',
        None => 'O',
    }
}

/// Returns the first value of `values` that is a label, or `None`.
#[pyfunction]
pub fn find_first_label<'py>(values: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let column = extract_input(values, Argument::Other)?.values;
    labels::to_object(values.py(), &column.find_first_label().unwrap_or(Label::Null))
}

/// Returns `get_column_dtype_code` of `values`, or `O` if `values` is sparse or wrapped.
#[pyfunction]
pub fn get_dtype_code(values: &Bound<PyAny>) -> PyResult<char> {
    Ok(extract_input(values, Argument::Other)?.as_unwrapped().map_or('O', get_column_dtype_code))
}
