//! The row offsets of a ragged column, whose rows differ in length.

use std::ops::Range;

use super::chunk::Validity;
use super::numbers::{Slice, StoredNumbers};
use crate::error::{ElementError, Result};
use crate::memory::{self, Scratch};

/// The offsets of a contiguous range of rows.
#[derive(Clone)]
struct Segment {
    rows: Range<usize>,
    values: Range<usize>,
    /// The `rows.len() + 1` stored offsets and the value of the first, or `None` if all rows have
    /// the same length.
    stored: Option<(StoredNumbers, i64)>,
    validity: Option<Validity>,
}

#[derive(Clone, Default)]
pub struct Offsets(Vec<Segment>);

impl Offsets {
    /// Creates offsets that partition `value_count` values into `row_count` rows. `stored` contains
    /// the offsets and the value of the first. If it is `None`, all rows have the same length.
    pub fn new(
        row_count: usize,
        value_count: usize,
        stored: Option<(StoredNumbers, i64)>,
        validity: Option<Validity>,
    ) -> Self {
        Self(vec![Segment { rows: 0..row_count, values: 0..value_count, stored, validity }])
    }

    pub fn append(&mut self, other: &Self) -> Result<()> {
        let (row_count, value_count) =
            self.0.last().map_or((0, 0), |segment| (segment.rows.end, segment.values.end));
        let shift_range =
            |range: &Range<usize>, shift: usize| range.start + shift..range.end + shift;
        other.0.iter().try_for_each(|segment| {
            let (rows, values) =
                (shift_range(&segment.rows, row_count), shift_range(&segment.values, value_count));
            memory::push(&mut self.0, Segment { rows, values, ..segment.clone() })
        })
    }

    pub fn row_count(&self) -> usize {
        self.0.last().map_or(0, |segment| segment.rows.end)
    }

    /// Returns each segment that overlaps `rows`, together with the overlap.
    fn find_segments(&self, rows: Range<usize>) -> impl Iterator<Item = (&Segment, Range<usize>)> {
        let segments =
            self.0[self.0.partition_point(|segment| segment.rows.end <= rows.start)..].iter();
        segments.take_while(move |segment| segment.rows.start < rows.end).map(move |segment| {
            (segment, rows.start.max(segment.rows.start)..rows.end.min(segment.rows.end))
        })
    }

    /// Writes to `out` the start offset of each row from `start`, followed by the end offset of the
    /// last row.
    pub fn read(&self, start: usize, scratch: &mut Scratch, out: &mut [usize]) -> Result<()> {
        for (segment, rows) in self.find_segments(start..start + out.len() - 1) {
            let segment_rows = rows.start - segment.rows.start..rows.end - segment.rows.start + 1;
            let (out, first_value) =
                (&mut out[rows.start - start..=rows.end - start], segment.values.start);
            match &segment.stored {
                None => {
                    let width = segment.values.len() / segment.rows.len().max(1);
                    out.iter_mut()
                        .zip(segment_rows)
                        .for_each(|(slot, row)| *slot = first_value + row * width);
                }
                Some((stored, base)) => {
                    let to_value_index =
                        |offset: i64| first_value.wrapping_add(offset.wrapping_sub(*base) as usize);
                    match stored.read(segment_rows, scratch)? {
                        Slice::I32(offsets) => {
                            out.iter_mut()
                                .zip(offsets)
                                .for_each(|(slot, &offset)| *slot = to_value_index(offset.into()));
                        }
                        Slice::I64(offsets) => {
                            out.iter_mut()
                                .zip(offsets)
                                .for_each(|(slot, &offset)| *slot = to_value_index(offset));
                        }
                        _ => return Err(ElementError::Corrupt.into()),
                    }
                }
            }
            if !out.is_sorted() || out[0] < first_value || out[out.len() - 1] > segment.values.end {
                return Err(ElementError::Corrupt.into());
            }
        }
        Ok(())
    }

    /// Returns the value range of `row`, or an empty range if its offsets are corrupt.
    pub fn get_value_range(&self, row: usize) -> Range<usize> {
        let mut offsets = [0; 2];
        self.read(row, &mut Scratch::default(), &mut offsets)
            .map_or(0..0, |()| offsets[0]..offsets[1])
    }

    /// Returns the row that contains the value at `index`, by binary search.
    pub fn find_row(&self, index: usize) -> usize {
        let (mut low, mut high) = (0, self.row_count().saturating_sub(1));
        while low < high {
            let middle = (low + high) / 2;
            (low, high) = if self.get_value_range(middle).end > index {
                (low, middle)
            } else {
                (middle + 1, high)
            };
        }
        low
    }

    /// Replaces `out` with the indices, relative to `rows.start`, of the null rows in `rows`.
    pub fn find_null_rows(
        &self,
        rows: Range<usize>,
        scratch: &mut Scratch,
        out: &mut Vec<usize>,
    ) -> Result<()> {
        out.clear();
        for (segment, overlap) in self.find_segments(rows.clone()) {
            if let Some(Validity { flags, marks_present }) = &segment.validity {
                let flags = flags.read_flags(
                    overlap.start - segment.rows.start..overlap.end - segment.rows.start,
                    scratch,
                )?;
                let nulls = overlap.zip(flags).filter(|&(_, &flag)| (flag != 0) != *marks_present);
                out.try_reserve(flags.len())?;
                out.extend(nulls.map(|(row, _)| row - rows.start));
            }
        }
        Ok(())
    }
}
