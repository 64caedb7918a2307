//! A column: a sequence of values stored in chunks, and the shape of its rows.

use std::ops::Range;
use std::sync::Arc;

use super::chunk::{Chunk, Rounding, Values};
use super::numbers::{NumberType, Numbers, Slice};
use super::offsets::Offsets;
use super::text::Text;
use crate::error::{Argument, ElementError, Error, Result};
use crate::label::Label;
use crate::memory::{self, Scratch};
use crate::threads;

/// How a column's values are partitioned into rows.
#[derive(Clone, Default)]
pub enum RowShape {
    /// One value per row.
    #[default]
    Flat,
    /// An array with these dimensions, of which there are at least two.
    Dense(Vec<usize>),
    /// Variable-length rows.
    Ragged(Arc<Offsets>),
}

#[derive(Clone, Default)]
pub struct Column {
    pub name: Argument,
    /// The number of values.
    pub len: usize,
    pub row_shape: RowShape,
    /// Whether one stored value per row is repeated for every value of that row, such as one weight
    /// per image.
    pub(super) is_broadcast: bool,
    /// Whether an empty string is a missing value, as it is in table input.
    pub empty_string_is_missing: bool,
    pub chunks: Vec<Chunk>,
}

impl Column {
    #[inline]
    pub fn new(mut chunks: Vec<Chunk>, row_shape: RowShape) -> Self {
        chunks.retain(|chunk| chunk.len > 0);
        let mut len = 0;
        for chunk in &mut chunks {
            chunk.start = len;
            len += chunk.len;
        }
        Self { len, row_shape, chunks, ..Self::default() }
    }

    pub fn from_values(len: usize, values: Values) -> Self {
        Self::new(vec![Chunk::new(len, values, None)], RowShape::Flat)
    }

    pub fn with_name(self, name: Argument) -> Self {
        Self { name, ..self }
    }

    pub fn row_count(&self) -> usize {
        match &self.row_shape {
            RowShape::Flat => self.len,
            RowShape::Dense(shape) => shape[0],
            RowShape::Ragged(offsets) => offsets.row_count(),
        }
    }

    /// Returns the array dimensions. A flat or ragged column has one dimension, `len`.
    pub fn dimensions(&self) -> &[usize] {
        if let RowShape::Dense(shape) = &self.row_shape {
            shape
        } else {
            std::slice::from_ref(&self.len)
        }
    }

    /// Returns the number type of the first non-null chunk, or `None` if it is not numeric.
    pub fn number_type(&self) -> Option<NumberType> {
        match &self.chunks.iter().find(|chunk| !matches!(chunk.values, Values::Nulls))?.values {
            Values::Numbers(numbers) => Some(numbers.number_type()),
            _ => None,
        }
    }

    pub fn contains_objects(&self) -> bool {
        self.chunks.iter().any(|chunk| match &chunk.values {
            Values::Numbers(Numbers::Decoded(decoder))
            | Values::Dictionary(Numbers::Decoded(decoder), _) => decoder.contains_objects(),
            values => matches!(values, Values::Objects(_)),
        })
    }

    /// Returns the cost of reading one value, relative to reading one stored number.
    pub fn read_cost(&self) -> usize {
        match self.chunks.first().map(|chunk| &chunk.values) {
            Some(Values::Text(Text::Padded { items, .. })) => 8 + items.item_size() / 16,
            Some(Values::Numbers(numbers) | Values::Dictionary(numbers, _)) => numbers.read_cost(),
            _ => 8,
        }
    }

    /// Returns the row that contains the value at `index`, and that row's value range.
    fn locate_row(&self, index: usize) -> (usize, Range<usize>) {
        let RowShape::Ragged(offsets) = &self.row_shape else {
            let width = self.dimensions()[1..].iter().product::<usize>().max(1);
            return (index / width, index / width * width..(index / width + 1) * width);
        };
        let row = offsets.find_row(index);
        (row, offsets.get_value_range(row))
    }

    /// Writes to `out` the start offset of each row from `start`, followed by the end offset of the
    /// last row.
    pub fn read_offsets(
        &self,
        start: usize,
        scratch: &mut Scratch,
        out: &mut [usize],
    ) -> Result<()> {
        let RowShape::Ragged(offsets) = &self.row_shape else {
            let width: usize = self.dimensions()[1..].iter().product();
            out.iter_mut().zip(start..).for_each(|(offset, row)| *offset = row * width);
            return Ok(());
        };
        offsets
            .read(start, scratch, out)
            .map_err(|_| self.make_row_error(start, ElementError::Corrupt))
    }

    /// Replaces `out` with the indices, relative to `rows.start`, of the null rows in `rows`.
    pub fn find_null_rows(
        &self,
        rows: Range<usize>,
        scratch: &mut Scratch,
        out: &mut Vec<usize>,
    ) -> Result<()> {
        out.clear();
        if let RowShape::Ragged(offsets) = &self.row_shape {
            offsets.find_null_rows(rows, scratch, out)
        } else {
            Ok(())
        }
    }

    fn locate(&self, index: usize) -> (&Chunk, usize) {
        Chunk::locate(
            &self.chunks,
            if self.is_broadcast { self.locate_row(index).0 } else { index },
        )
    }

    pub fn read_label(&self, index: usize, scratch: &mut Scratch) -> Result<Label> {
        let (chunk, row) = self.locate(index);
        chunk.read_label(row, scratch)
    }

    /// Returns the first value that is not missing, if that is a label.
    pub fn find_first_label(&self) -> Option<Label> {
        let mut scratch = Scratch::default();
        let mut labels = (0..self.len).map(|index| self.read_label(index, &mut scratch));
        labels.find(|label| *label != Ok(Label::Null))?.ok()
    }

    /// Returns whether every value is missing, so that the shape of a row is unknown.
    pub fn is_all_null(&self) -> bool {
        let mut scratch = Scratch::default();
        (0..self.len).all(|index| self.read_label(index, &mut scratch) == Ok(Label::Null))
    }

    /// Returns whether the value at `index`, which reads as NaN, is null and not a float NaN.
    pub fn is_null(&self, index: usize) -> bool {
        let (chunk, row) = self.locate(index);
        match &chunk.values {
            Values::Numbers(_) => chunk.is_marked_missing(row, &mut Scratch::default()) == Ok(true),
            Values::Objects(objects) => objects.is_null(row),
            _ => true,
        }
    }

    /// Returns the address of the value at `index` and its stride in bytes, for prefetching.
    pub fn locate_address(&self, index: usize) -> Option<(usize, isize)> {
        let (chunk, row) = (index < self.len && !self.is_broadcast).then(|| self.locate(index))?;
        match &chunk.values {
            Values::Numbers(numbers) | Values::Dictionary(numbers, _) => {
                numbers.items()?.locate_address(row)
            }
            Values::Text(Text::Padded { items, .. }) => items.locate_address(row),
            _ => None,
        }
    }

    /// Fills `out` with the values from `start`, calling `read` once per overlapping chunk.
    pub fn fill<T: Copy>(
        &self,
        start: usize,
        out: &mut [T],
        mut read: impl FnMut(&Chunk, Range<usize>, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let mut read_unencoded = |start: usize, out: &mut [T]| {
            let (chunks, end) =
                (Chunk::find_chunks_from(&self.chunks, start).iter(), start + out.len());
            chunks.take_while(|chunk| chunk.start < end).try_for_each(|chunk| {
                let (overlap_start, overlap_end) =
                    (start.max(chunk.start), end.min(chunk.start + chunk.len));
                let chunk_rows = chunk.skip + overlap_start - chunk.start
                    ..chunk.skip + overlap_end - chunk.start;
                read(chunk, chunk_rows, &mut out[overlap_start - start..overlap_end - start])
                    .map_err(|error| {
                        self.locate_error(error.offset_index(overlap_start), self.is_broadcast)
                    })
            })
        };
        if out.is_empty() {
            return Ok(());
        } else if !self.is_broadcast {
            return read_unencoded(start, out);
        }
        let (end, mut scratch) = (start + out.len(), Scratch::default());
        for rows in threads::split_into_blocks(
            self.locate_row(start).0..self.locate_row(end - 1).0 + 1,
            4096,
        ) {
            let mut values = memory::collect(rows.clone().map(|_| out[0]))?;
            let mut offsets = memory::allocate_zeroed(rows.len() + 1)?;
            read_unencoded(rows.start, &mut values)?;
            self.read_offsets(rows.start, &mut scratch, &mut offsets)?;
            for (value, offsets) in values.into_iter().zip(offsets.windows(2)) {
                out[offsets[0].clamp(start, end) - start..offsets[1].clamp(start, end) - start]
                    .fill(value);
            }
        }
        Ok(())
    }

    /// Returns the numbers that contain `range`, and the corresponding range in them. Returns
    /// `None` unless `range` is within one numeric chunk that has no validity mask.
    #[inline]
    pub fn find_stored_numbers(&self, range: Range<usize>) -> Option<(&Numbers, Range<usize>)> {
        let chunk = Chunk::find_chunks_from(&self.chunks, range.start)
            .first()
            .filter(|_| !self.is_broadcast)?;
        let (Values::Numbers(numbers), None) = (&chunk.values, &chunk.validity) else {
            return None;
        };
        let chunk_rows =
            chunk.skip + range.start - chunk.start..chunk.skip + range.end - chunk.start;
        (range.end <= chunk.start + chunk.len).then_some((numbers, chunk_rows))
    }

    /// Returns the values of `range` in their native type if `find_stored_numbers` succeeds, and
    /// otherwise as floats, with NaN for a missing value.
    pub fn read_numbers<'a>(
        &'a self,
        range: Range<usize>,
        rounding: Rounding,
        scratch: &'a mut Scratch,
    ) -> Result<Slice<'a>> {
        match self.find_stored_numbers(range.clone()) {
            Some((numbers, chunk_rows)) => numbers
                .read(chunk_rows, scratch)
                .map_err(|error| self.locate_error(error.offset_index(range.start), false)),
            None => self.read_floats(range, rounding, scratch).map(Slice::F64),
        }
    }

    /// Returns the values of `range` as floats, with NaN for a missing value. Contiguous `f64`
    /// values are not copied.
    pub fn read_floats<'a>(
        &'a self,
        range: Range<usize>,
        rounding: Rounding,
        scratch: &'a mut Scratch,
    ) -> Result<&'a [f64]> {
        if let Some((numbers, chunk_rows)) = self.find_stored_numbers(range.clone())
            && let Some(Slice::F64(floats)) = numbers.read_in_place(chunk_rows)
        {
            return Ok(floats);
        }
        let (out, mut chunk_scratch) = (scratch.get_slice_mut(range.len())?, Scratch::default());
        self.fill(range.start, out, |chunk, chunk_rows, out| {
            chunk.read_floats(chunk_rows, rounding, &mut chunk_scratch, out)
        })?;
        Ok(out)
    }

    /// Adds the argument name, row and position within the row to the location of `error`. If
    /// `is_row_index`, the index in `error` is a row index and not a value index.
    #[cold]
    fn locate_error(&self, error: Error, is_row_index: bool) -> Error {
        error.map_location(|location| {
            (location.argument, location.row, location.within_row) =
                (self.name, Some(location.index), vec![]);
            if is_row_index || matches!(self.row_shape, RowShape::Flat) {
                return;
            }
            let (row, values) = self.locate_row(location.index);
            let mut remainder = location.index.saturating_sub(values.start);
            for &len in self.dimensions().iter().skip(2).rev() {
                location.within_row.insert(0, remainder % len);
                remainder /= len;
            }
            location.within_row.insert(0, remainder);
            (location.row, location.in_list) =
                (Some(row), matches!(self.row_shape, RowShape::Ragged(_)));
        })
    }

    pub fn make_element_error(&self, index: usize, error: ElementError) -> Error {
        match self.is_broadcast {
            true => self.make_row_error(self.locate_row(index).0, error),
            false => self.locate_error(Error::from(error).offset_index(index), false),
        }
    }

    pub fn make_row_error(&self, row: usize, error: ElementError) -> Error {
        self.locate_error(Error::from(error).offset_index(row), true)
    }
}
