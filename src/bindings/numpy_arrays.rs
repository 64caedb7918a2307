//! Zero-copy views of numpy arrays of any layout, and conversion of counts to numpy arrays.
#![allow(unsafe_code)]

use std::sync::Arc;

use numpy::prelude::*;
use numpy::{PyArray1, PyUntypedArray, npyffi};
use pyo3::prelude::*;

use super::errors::make_value_error;
use super::objects::ObjectSequence;
use crate::column::{
    Axis, Chunk, Column, Encoding, NumberType, Numbers, RowShape, StoredNumbers, Strided, Text,
    Values,
};
use crate::count::WeightedCount;
use crate::memory;

#[inline]
pub fn view_array(array: &Bound<PyUntypedArray>, name: &str) -> PyResult<Column> {
    let (dtype, shape) = (array.dtype(), array.shape());
    let make_axis = |(&len, &stride)| Axis { len, stride };
    let make_view = |axes: &[Axis]| {
        // SAFETY: numpy guarantees that the data pointer is valid for these axes, and the view
        // keeps the array alive.
        unsafe {
            Strided::new(
                Arc::new(array.clone().unbind()),
                (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast(),
                dtype.itemsize(),
                axes,
            )
        }
    };
    let items = match (shape, array.strides()) {
        ([], _) => {
            return Err(make_value_error(
                format!("{name} is a single value"),
                "pass an array with one value per row",
            ));
        }
        ([len], [stride]) => make_view(&[make_axis((len, stride))]),
        (_, strides) => make_view(&shape.iter().zip(strides).map(make_axis).collect::<Vec<_>>()),
    };
    let swapped = dtype.is_native_byteorder() == Some(false);
    let make_numbers = |number_type, items| {
        Values::Numbers(Numbers::Stored(StoredNumbers { number_type, swapped, items }))
    };
    let values = match (dtype.kind(), dtype.itemsize()) {
        (b'b', 1) => make_numbers(NumberType::Bool, items),
        (b'i', 1) => make_numbers(NumberType::I8, items),
        (b'i', 2) => make_numbers(NumberType::I16, items),
        (b'i', 4) => make_numbers(NumberType::I32, items),
        (b'i', 8) => make_numbers(NumberType::I64, items),
        (b'u', 1) => make_numbers(NumberType::U8, items),
        (b'u', 2) => make_numbers(NumberType::U16, items),
        (b'u', 4) => make_numbers(NumberType::U32, items),
        (b'u', 8) => make_numbers(NumberType::U64, items),
        (b'f', 2) if dtype.char() == b'e' => make_numbers(NumberType::F16, items),
        (b'V', 2) if dtype.to_string() == "bfloat16" => make_numbers(NumberType::BF16, items),
        (b'f', 4) => make_numbers(NumberType::F32, items),
        (b'f', 8) => make_numbers(NumberType::F64, items),
        (b'S', _) => Values::Text(Text::Padded { items, encoding: Encoding::Utf8 }),
        (b'U', _) => Values::Text(Text::Padded { items, encoding: Encoding::Ucs4 { swapped } }),
        (b'O', _) => Values::Objects(Arc::new(ObjectSequence::Array(items))),
        // Long doubles and `StringDType` have no layout that is safe to read.
        (b'f' | b'T', _) => return view_array(array.call_method1("astype", ("O",))?.cast()?, name),
        (b'c', _) => {
            return Err(make_value_error(
                format!("Complex data not supported: {name} has dtype {dtype}"),
                "",
            ));
        }
        _ => {
            return Err(make_value_error(
                format!("{name} has dtype {dtype}"),
                "convert it to numbers or strings",
            ));
        }
    };
    Ok(Column::new(
        vec![Chunk::new(array.len(), values, None)],
        RowShape::from_dimensions(if shape.len() > 1 { shape.to_vec() } else { Vec::new() }),
    ))
}

/// Returns a float64 array of weights if `weighted`, and otherwise an int64 array of row counts.
pub fn build_count_array<'py>(
    py: Python<'py>,
    weighted: bool,
    counts: impl ExactSizeIterator<Item = WeightedCount>,
) -> PyResult<Bound<'py, PyAny>> {
    Ok(match weighted {
        true => {
            PyArray1::from_vec(py, memory::collect(counts.map(WeightedCount::value))?).into_any()
        }
        false => {
            PyArray1::from_vec(py, memory::collect(counts.map(|count| count.row_count as i64))?)
                .into_any()
        }
    })
}
