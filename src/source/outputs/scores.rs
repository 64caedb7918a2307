//! Helpers shared by the score decoders: one decoder per chunk, missing results, and stacking.

use std::ops::Range;
use std::sync::Arc;

use crate::column::{
    Chunk, Column, Decoder, NumberType, Numbers, Rounding, RowShape, Slice, Values, with_slice,
};
use crate::error::{Error, Result};
use crate::kernel::number::Number;
use crate::memory::{self, Scratch};

/// Returns a column of `output_shape` with `output_count` values per `input_count` values of
/// `scores`. `make_decoder` creates the decoder of each chunk.
pub fn build_decoded_column(
    scores: &Column,
    [input_count, output_count]: [usize; 2],
    output_shape: RowShape,
    make_decoder: impl Fn(Column) -> Result<Arc<dyn Decoder>>,
) -> Result<Column> {
    let row_shape = &scores.dimensions()[1..];
    let decode_chunk = |chunk: &Chunk| {
        let mut chunk_scores =
            Column::new(vec![chunk.clone()], RowShape::Flat).with_name(scores.name);
        chunk_scores.row_shape = RowShape::from_dimensions(
            [&[chunk_scores.len / row_shape.iter().product::<usize>()], row_shape].concat(),
        );
        let len = chunk_scores.len / input_count * output_count;
        let values = match chunk.values {
            Values::Nulls => Values::Nulls,
            Values::Text(_) => {
                return Err(Error::invalid(
                    format!("{} contains text where scores are needed", scores.name),
                    "pass numbers",
                ));
            }
            _ => Values::Numbers(Numbers::Decoded(make_decoder(chunk_scores)?)),
        };
        Ok(Chunk::new(len, values, None))
    };
    Ok(Column::new(memory::try_collect(scores.chunks.iter().map(decode_chunk))?, output_shape)
        .with_name(scores.name))
}

/// Returns the number type of the single-chunk `column`, if it is stored numbers without nulls.
pub fn get_stored_type(column: &Column) -> Option<NumberType> {
    column
        .find_stored_numbers(0..column.len)
        .filter(|(numbers, _)| numbers.items().is_some())
        .map(|(numbers, _)| numbers.number_type())
}

/// Returns the rounding with which to read `scores` as floats. It rejects 64-bit integers that
/// float64 does not represent, which could otherwise tie.
pub fn choose_rounding(scores: &Column) -> Rounding {
    match scores.number_type().is_some_and(NumberType::is_wide_integer) {
        true => Rounding::Down,
        false => Rounding::Nearest,
    }
}

/// Converts the first `len` values in `out` to float64, with NaN where `is_missing` is true.
pub fn mark_missing_values<T: Number>(
    out: &mut Scratch,
    len: usize,
    is_missing: impl Fn(usize, T) -> bool,
) -> Result<Slice<'_>> {
    let values = memory::copy_slice(out.get_slice_mut::<T>(len)?)?;
    let floats = out.get_slice_mut::<f64>(len)?;
    for (index, (float, value)) in floats.iter_mut().zip(values).enumerate() {
        *float = if is_missing(index, value) { f64::NAN } else { value.to_f64() };
    }
    Ok(Slice::F64(floats))
}

/// Returns the `columns` of a frame as one row-major 2-D array.
pub fn stack_columns(columns: Vec<Column>) -> Result<Column> {
    let shape = vec![columns[0].len, columns.len()];
    columns.iter().try_for_each(|column| columns[0].validate_same_shape(column))?;
    let is_f32 = columns.iter().all(|column| matches!(column.number_type(), Some(NumberType::F32)));
    let values = Values::Numbers(Numbers::Decoded(Arc::new(StackedColumns { columns, is_f32 })));
    Ok(Column::new(vec![Chunk::new(shape[0] * shape[1], values, None)], RowShape::Dense(shape)))
}

struct StackedColumns {
    columns: Vec<Column>,
    /// Whether all columns are float32.
    is_f32: bool,
}

impl StackedColumns {
    fn interleave_columns<'a, T: Number>(
        &self,
        range: Range<usize>,
        out: &'a mut Scratch,
    ) -> Result<&'a [T]> {
        let (width, mut scratch) = (self.columns.len(), Scratch::default());
        let rows = range.start / width..range.end.div_ceil(width);
        let out = out.get_slice_mut::<T>(rows.len() * width)?;
        for (column_index, column) in self.columns.iter().enumerate() {
            let slots = out.iter_mut().skip(column_index).step_by(width);
            let values = match choose_rounding(column) {
                Rounding::Nearest => {
                    column.read_numbers(rows.clone(), Rounding::Nearest, &mut scratch)?
                }
                rounding => Slice::F64(column.read_floats(rows.clone(), rounding, &mut scratch)?),
            };
            with_slice!(values, values => {
                slots.zip(values).for_each(|(slot, value)| *slot = T::from_f64(value.to_f64()));
            });
        }
        Ok(&out[range.start % width..][..range.len()])
    }
}

impl Decoder for StackedColumns {
    fn decode<'a>(&self, range: Range<usize>, out: &'a mut Scratch) -> Result<Slice<'a>> {
        if self.is_f32 {
            self.interleave_columns(range, out).map(Slice::F32)
        } else {
            self.interleave_columns(range, out).map(Slice::F64)
        }
    }

    fn number_type(&self) -> NumberType {
        if self.is_f32 { NumberType::F32 } else { NumberType::F64 }
    }

    fn read_cost(&self) -> usize {
        4
    }

    fn contains_objects(&self) -> bool {
        self.columns.iter().any(Column::contains_objects)
    }
}
