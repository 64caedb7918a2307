//! A chunk: a contiguous range of a column's values, in any storage format, and their validity.

use std::ops::Range;
use std::sync::Arc;

use super::decimals::Decimals;
use super::numbers::{NumberType, Numbers, StoredNumbers, make_inexact_score_error, with_slice};
use super::text::Text;
use crate::error::{ElementError, Result};
use crate::kernel::number::Number;
use crate::kernel::{convert, get_level};
use crate::label::Label;
use crate::memory::Scratch;

/// One value of a column of objects.
pub enum Item<'a> {
    Text(&'a [u8]),
    Other(Label),
}

/// How to convert a number that has no exact `f64` representation.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    /// Rounds down, so that a score is never less than the threshold derived from it. An inexact
    /// integer is an error.
    Down,
}

/// Values that only the host language (Python) can read. They are read on the calling thread.
pub trait Objects: Send + Sync {
    /// Writes `encode_item(item)` to each element of `out` that is still 0, for the rows from
    /// `start`. The code of a repeated object may be cached, so `encode_item` may not be called for
    /// every row.
    fn encode(
        &self,
        start: usize,
        encode_item: &mut dyn FnMut(Item) -> Result<u32>,
        out: &mut [u32],
    ) -> Result<()>;
    fn read_label(&self, row: usize) -> Result<Label>;
    /// Writes the rows from `start` to `out` as floats, with NaN for a missing value.
    fn read_floats(&self, start: usize, rounding: Rounding, out: &mut [f64]) -> Result<()>;
    /// Returns whether `row` is a null marker, such as `None`. A float NaN is not one.
    fn is_null(&self, row: usize) -> bool;
}

/// The values of a dictionary-encoded column. An entry that is not a valid label is an error only
/// if a row refers to it.
pub struct DictionaryValues {
    pub chunks: Vec<Chunk>,
    /// The labels of the entries if they are Python objects, parsed in advance so that counting
    /// does not need the GIL. Otherwise empty.
    pub parsed: Vec<Result<Label>>,
}

impl DictionaryValues {
    pub fn count(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.start + chunk.len)
    }

    /// Returns the chunk and row of entry `index`, or `None` if `index` is -1, which is pandas'
    /// code for a missing value.
    fn locate(&self, index: i64) -> Result<Option<(&Chunk, usize)>> {
        match usize::try_from(index).ok().filter(|&index| index < self.count()) {
            None if index == -1 => Ok(None),
            None => Err(ElementError::Corrupt.into()),
            Some(index) => Ok(Some(Chunk::locate(&self.chunks, index))),
        }
    }

    pub fn read_label(&self, index: i64, scratch: &mut Scratch) -> Result<Label> {
        match (self.parsed.get(index as usize), self.locate(index)?) {
            (Some(label), _) => label.clone(),
            (_, Some((chunk, row))) => chunk.read_label(row, scratch),
            (_, None) => Ok(Label::Null),
        }
    }
}

#[derive(Clone)]
pub enum Values {
    Numbers(Numbers),
    Text(Text),
    Dictionary(Numbers, Arc<DictionaryValues>),
    Objects(Arc<dyn Objects>),
    Decimals(Decimals),
    Nulls,
}

/// A validity mask. A true flag means present if `marks_present` (Arrow), and missing otherwise
/// (NumPy, pandas).
#[derive(Clone)]
pub struct Validity {
    pub flags: StoredNumbers,
    pub marks_present: bool,
}

/// The range `skip..skip + len` of `values`. The `row` and `rows` parameters of its methods index
/// `values` directly, so they include `skip`.
#[derive(Clone)]
pub struct Chunk {
    /// The index in the column of this chunk's first value.
    pub(super) start: usize,
    pub(super) skip: usize,
    pub(super) len: usize,
    pub values: Values,
    pub validity: Option<Validity>,
}

impl Chunk {
    pub fn new(len: usize, values: Values, validity: Option<Validity>) -> Self {
        Self { start: 0, skip: 0, len, values, validity }
    }

    /// Returns the suffix of `chunks` that starts with the chunk containing `index`.
    #[inline]
    pub(super) fn find_chunks_from(chunks: &[Self], index: usize) -> &[Self] {
        &chunks[chunks.partition_point(|chunk| chunk.start + chunk.len <= index)..]
    }

    /// Returns the chunk that contains column index `index`, and the row in its `values`.
    #[inline]
    pub(super) fn locate(chunks: &[Self], index: usize) -> (&Self, usize) {
        let chunk = &Self::find_chunks_from(chunks, index)[0];
        (chunk, chunk.skip + index - chunk.start)
    }

    pub(super) fn is_marked_missing(&self, row: usize, scratch: &mut Scratch) -> Result<bool> {
        let Some(Validity { flags, marks_present }) = &self.validity else {
            return Ok(false);
        };
        Ok((flags.read_flags(row..row + 1, scratch)?[0] != 0) != *marks_present)
    }

    #[inline]
    pub fn read_label(&self, row: usize, scratch: &mut Scratch) -> Result<Label> {
        let read_number = |numbers: &Numbers, scratch| {
            let slice = numbers.read(row..row + 1, scratch)?;
            with_slice!(slice, values => values[0].to_label())
        };
        match &self.values {
            _ if self.is_marked_missing(row, scratch)? => Ok(Label::Null),
            Values::Numbers(numbers) => read_number(numbers, scratch),
            Values::Text(text) => text.read_label(row),
            Values::Decimals(decimals) => decimals.read_label(row),
            Values::Objects(objects) => objects.read_label(row),
            Values::Nulls => Ok(Label::Null),
            Values::Dictionary(indices, entries) => {
                let index = read_number(indices, &mut Scratch::default())?.as_integer();
                entries.read_label(index.unwrap_or(-1), scratch)
            }
        }
    }

    /// Writes `rows` to `out` as floats, with NaN for a missing value.
    pub(super) fn read_floats(
        &self,
        rows: Range<usize>,
        rounding: Rounding,
        scratch: &mut Scratch,
        out: &mut [f64],
    ) -> Result<()> {
        match &self.values {
            Values::Numbers(numbers) | Values::Dictionary(numbers, _) => {
                with_slice!(numbers.read(rows.clone(), scratch)?, values => {
                    convert::convert_to_floats(get_level(), values, out)
                });
            }
            Values::Objects(objects) => objects.read_floats(rows.start, rounding, out)?,
            Values::Decimals(decimals) => {
                for (slot, (value, is_exact)) in
                    out.iter_mut().zip(rows.clone().map(|row| decimals.read_float(row)))
                {
                    let should_round_down = rounding == Rounding::Down && !is_exact;
                    *slot = if should_round_down { value.next_down().next_down() } else { value };
                }
            }
            Values::Nulls => out.fill(f64::NAN),
            Values::Text(_) => return Err(ElementError::NotANumber.into()),
        }
        if let Some(Validity { flags, marks_present }) = &self.validity {
            for (value, &flag) in out.iter_mut().zip(flags.read_flags(rows, scratch)?) {
                *value = if (flag != 0) == *marks_present { *value } else { f64::NAN };
            }
        }
        match &self.values {
            Values::Dictionary(_, entries) => look_up_entries(entries, rounding, scratch, out),
            Values::Numbers(numbers)
                if rounding == Rounding::Down && numbers.number_type().is_wide_integer() =>
            {
                let inexact_row = out.iter().position(|value| value.abs() >= 2f64.powi(53));
                inexact_row.map_or(Ok(()), |row| Err(make_inexact_score_error().offset_index(row)))
            }
            _ => Ok(()),
        }
    }

    /// Returns this chunk with its stored numbers, or those of its dictionary, reinterpreted as the
    /// type that `map_type` returns.
    pub fn reinterpret(&self, map_type: &impl Fn(NumberType) -> NumberType) -> Self {
        let values = match &self.values {
            Values::Numbers(Numbers::Stored(stored)) => {
                Values::Numbers(Numbers::Stored(StoredNumbers {
                    number_type: map_type(stored.number_type),
                    ..stored.clone()
                }))
            }
            Values::Dictionary(indices, entries) if entries.parsed.is_empty() => {
                let chunks =
                    entries.chunks.iter().map(|chunk| chunk.reinterpret(map_type)).collect();
                Values::Dictionary(
                    indices.clone(),
                    Arc::new(DictionaryValues { chunks, parsed: Vec::new() }),
                )
            }
            values => values.clone(),
        };
        Self { values, ..self.clone() }
    }
}

/// Replaces each element of `indices` that is not NaN with the value of that dictionary entry.
fn look_up_entries(
    entries: &DictionaryValues,
    rounding: Rounding,
    scratch: &mut Scratch,
    indices: &mut [f64],
) -> Result<()> {
    for (row, slot) in indices.iter_mut().enumerate().filter(|(_, index)| !index.is_nan()) {
        let result = entries.locate(std::mem::replace(slot, f64::NAN) as i64).and_then(|entry| {
            entry.map_or(Ok(()), |(chunk, entry_row)| {
                chunk.read_floats(
                    entry_row..entry_row + 1,
                    rounding,
                    scratch,
                    std::slice::from_mut(slot),
                )
            })
        });
        result.map_err(|error| error.offset_index(row))?;
    }
    Ok(())
}
