//! Building columns from vectors, for data that no caller's buffer stores.

use std::sync::Arc;

use bytemuck::Pod;

use super::chunk::{Chunk, DictionaryValues, Validity, Values};
use super::chunked::{Column, RowShape};
use super::numbers::{NumberType, Numbers, StoredNumbers};
use super::offsets::Offsets;
use super::strided::Strided;
use super::text::Text;
use crate::error::{ElementError, ErrorKind, Result};
use crate::label::Label;
use crate::memory::{self, Scratch};

/// An unsigned integer type in which dictionary indices are stored.
pub trait IndexType: Pod + Send + Sync {
    const NUMBER_TYPE: NumberType;
    fn truncate(index: u32) -> Self;
}

macro_rules! impl_index_type {
    ($($integer:ty: $number_type:ident),*) => {$(
        impl IndexType for $integer {
            const NUMBER_TYPE: NumberType = NumberType::$number_type;

            #[inline(always)]
            fn truncate(index: u32) -> Self {
                index as Self
            }
        }
    )*};
}

impl_index_type!(u8: U8, u16: U16, u32: U32);

pub fn store_indices<I: IndexType>(indices: Vec<I>) -> Numbers {
    Numbers::Stored(StoredNumbers::new(I::NUMBER_TYPE, Strided::from_vec(indices)))
}

pub fn make_float_column(floats: Vec<f64>) -> Column {
    make_number_column(NumberType::F64, floats)
}

pub fn make_integer_column(integers: Vec<i64>) -> Column {
    make_number_column(NumberType::I64, integers)
}

fn make_number_column<T: Pod + Send + Sync>(number_type: NumberType, values: Vec<T>) -> Column {
    let len = values.len();
    let numbers = Numbers::Stored(StoredNumbers::new(number_type, Strided::from_vec(values)));
    Column::from_values(len, Values::Numbers(numbers))
}

/// Returns the column whose row `i` is `labels[indices[i]]`. An error is raised only if it is used.
pub fn make_dictionary_column<I: IndexType>(
    indices: Vec<I>,
    labels: Vec<Result<Label>>,
) -> Result<Column> {
    let entries = DictionaryValues::from_labels(labels)?;
    Ok(Column::from_values(indices.len(), Values::Dictionary(store_indices(indices), entries)))
}

impl DictionaryValues {
    pub fn from_labels(labels: Vec<Result<Label>>) -> Result<Arc<Self>> {
        // Indicators and span bounds are read as numbers, so integers are also stored as numbers.
        let as_integer = |label: &Result<Label>| label.as_ref().ok()?.as_integer();
        let chunk = if labels.iter().any(|label| as_integer(label).is_some()) {
            let integers =
                memory::collect(labels.iter().map(|label| as_integer(label).unwrap_or(0)))?;
            let validity =
                memory::collect(labels.iter().map(|label| as_integer(label).is_some().into()))?;
            let numbers =
                Numbers::Stored(StoredNumbers::new(NumberType::I64, Strided::from_vec(integers)));
            Chunk::new(labels.len(), Values::Numbers(numbers), make_validity(validity))
        } else {
            Chunk::new(labels.len(), Values::Nulls, None)
        };
        Ok(Arc::new(Self { chunks: vec![chunk], parsed: labels }))
    }
}

/// Returns the shape of lists that start at `offsets`, and are null where `validity` is 0.
pub fn make_list_shape(offsets: Vec<i64>, validity: Vec<u8>) -> RowShape {
    let (row_count, first) = (offsets.len() - 1, offsets[0]);
    let value_count = (offsets[row_count] - first) as usize;
    let offsets = Some((StoredNumbers::new(NumberType::I64, Strided::from_vec(offsets)), first));
    RowShape::Ragged(Arc::new(Offsets::new(
        row_count,
        value_count,
        offsets,
        make_validity(validity),
    )))
}

/// Returns the validity of values that are null where `flags` is 0, or `None` if none is null.
pub fn make_validity(flags: Vec<u8>) -> Option<Validity> {
    flags.contains(&0).then(|| Validity {
        flags: StoredNumbers::new(NumberType::Bool, Strided::from_vec(flags)),
        marks_present: true,
    })
}

/// Returns the list of labels that each string of `column` has between copies of `separator`.
pub fn split_strings(column: &Column, separator: &str) -> Result<Column> {
    let (mut bytes, mut offsets) = (Vec::new(), vec![0u64]);
    let (mut list_offsets, mut validity) = (vec![0], memory::allocate_with_capacity(column.len)?);
    let mut scratch = Scratch::default();
    for row in 0..column.len {
        let label = column.read_label(row, &mut scratch);
        let text = match &label {
            Ok(Label::Text(text)) => Some(text),
            Ok(Label::Null) => None,
            _ => {
                let error = ElementError::other(
                    ErrorKind::Value,
                    "is not a string",
                    "with separator=, pass a string for every row",
                );
                return Err(column.make_element_error(row, error));
            }
        };
        for item in text.into_iter().flat_map(|text| Label::split_text(text, separator)) {
            bytes.try_reserve(item.len())?;
            bytes.extend_from_slice(item.as_bytes());
            memory::push(&mut offsets, bytes.len() as u64)?;
        }
        validity.push(text.is_some().into());
        memory::push(&mut list_offsets, offsets.len() as i64 - 1)?;
    }
    let value_count = offsets.len() - 1;
    let text = Text::Offsets {
        offsets: Strided::from_vec(offsets),
        is_large: true,
        data: Strided::from_vec(bytes),
    };
    Ok(Column::new(
        vec![Chunk::new(value_count, Values::Text(text), None)],
        make_list_shape(list_offsets, validity),
    ))
}
