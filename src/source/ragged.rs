//! Reads variable-length rows as codes, one block at a time.

use std::ops::Range;

use crate::column::Column;
use crate::encode::{Encoder, Missing, Vocabulary};
use crate::error::{ElementError, Result};
use crate::memory::Scratch;

pub struct ListReader<'a> {
    pub column: &'a Column,
    encoder: Encoder<'a>,
    null_rows: Vec<usize>,
    buffers: [Scratch; 3],
}

/// A block of rows: row `i` is `codes[ends[i]..ends[i + 1]]`.
pub struct ListBlock<'a> {
    pub ends: &'a mut [usize],
    pub codes: &'a mut [u32],
    /// The index in the column of the value of `codes[0]`.
    pub first_index: usize,
    /// Block-relative indices of the null rows, ascending.
    pub null_rows: &'a mut Vec<usize>,
    /// Whether any code is `MISSING`.
    pub has_missing_values: bool,
}

impl<'a> ListReader<'a> {
    pub fn new(column: &'a Column) -> Self {
        Self {
            column,
            encoder: Encoder::new(column),
            null_rows: Vec::new(),
            buffers: Default::default(),
        }
    }

    pub fn read(
        &mut self,
        rows: Range<usize>,
        vocabulary: &mut Vocabulary,
        missing: Missing,
    ) -> Result<ListBlock<'_>> {
        let Self { column, encoder, null_rows, buffers: [scratch, ends, codes] } = self;
        let ends = ends.get_slice_mut(rows.len() + 1)?;
        column.read_offsets(rows.start, scratch, ends)?;
        column.find_null_rows(rows.clone(), scratch, null_rows)?;
        if let (Some(row), Missing::Raise) = (null_rows.first(), missing) {
            return Err(column.make_row_error(rows.start + row, ElementError::Missing));
        }
        let first_index = ends[0];
        ends.iter_mut().for_each(|end| *end -= first_index);
        let codes = codes.get_slice_mut(ends[rows.len()])?;
        let has_missing_values = encoder.encode(first_index, vocabulary, codes)?;
        Ok(ListBlock { ends, codes, first_index, null_rows, has_missing_values })
    }
}
