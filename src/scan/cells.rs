//! Collecting the cells of one requested column of a text file, and converting them to a `Column`.
//!
//! Labels and keys are dictionary-encoded as they are stored, quotes included, and only the
//! distinct cells are converted. If strings are mostly distinct, they are left to the counter's
//! vocabulary, which lasts from block to block. Numbers are parsed one cell at a time.

use std::ops::Range;

use super::batch::{BatchColumn, Segment, make_null_column};
use super::convert::CellConverter;
use super::dialect::{Dialect, Quoting, make_encoding_error};
use super::request::{Role, ScanRequest};
use crate::column::{
    Column, StoredStr, StrVisitor, Strided, Text, Values, make_dictionary_column,
    make_float_column, make_list_shape,
};
use crate::encode::{EncodeText, StringInterner};
use crate::error::Result;
use crate::label::Label;
use crate::memory;

/// A cell of at most this many bytes is copied with one fixed-size store.
const SHORT_CELL_BYTES: usize = 16;

/// After this many distinct cells, a block's strings are no longer dictionary-encoded.
const MAX_DICTIONARY_LEN: usize = 2048;

pub struct CellBuffer<'a> {
    converter: CellConverter<'a>,
    role: Role,
    quoting: Quoting,
    separator: Option<&'a str>,
    /// The cells since the last call of `encode_cells`: cell `i` is `offsets[i]..offsets[i + 1]`.
    bytes: Vec<u8>,
    offsets: Vec<u32>,
    /// For labels and keys: each cell's index in `labels`.
    codes: Vec<u32>,
    labels: Vec<Result<Label>>,
    interner: StringInterner,
    /// Whether the cells after those in `codes` are stored as their unquoted strings.
    stores_strings: bool,
    /// For numbers: the values, NaN where they are missing.
    numbers: Vec<f64>,
    /// If the rows are lists: where each starts among the values, and whether it is not null.
    list_offsets: Vec<i64>,
    list_validity: Vec<u8>,
}

impl<'a> CellBuffer<'a> {
    pub fn new(request: &'a ScanRequest, column_index: usize, dialect: Dialect<'a>) -> Self {
        let column = &request.columns[column_index];
        Self {
            converter: CellConverter { request, column_index, dialect },
            role: column.role,
            quoting: dialect.quoting,
            separator: column.separator.as_deref(),
            bytes: Vec::new(),
            offsets: vec![0],
            codes: Vec::new(),
            // The encoder reserves the code 0.
            labels: vec![Ok(Label::Null)],
            interner: StringInterner::default(),
            stores_strings: false,
            numbers: Vec::new(),
            list_offsets: vec![0],
            list_validity: Vec::new(),
        }
    }

    fn value_count(&self) -> usize {
        self.numbers.len() + self.codes.len() + self.offsets.len() - 1
    }

    pub fn has_lists(&self) -> bool {
        !self.list_validity.is_empty()
    }

    /// Appends `text[range]` as one row.
    #[inline(always)]
    pub fn push_cell(&mut self, text: &[u8], range: Range<usize>) -> Result<()> {
        match self.separator {
            None => self.push_value(text, range),
            Some(separator) => self.push_separated_labels(&text[range], separator),
        }
    }

    /// Appends `text[range]` as one value, which is a row unless `end_list` is called.
    #[inline(always)]
    pub fn push_value(&mut self, text: &[u8], range: Range<usize>) -> Result<()> {
        match self.role {
            Role::Number => {
                let value = self.converter.convert_number(&text[range])?;
                self.numbers.try_reserve(1)?;
                self.numbers.push(value);
                Ok(())
            }
            Role::Id if !matches!(text[range.clone()], [b'0'..=b'9', .., b'0'..=b'9']) => {
                let id = self.quoting.unquote(&text[range])?;
                self.copy_cell(&id, 0..id.len())
            }
            _ if self.stores_strings && !CellConverter::is_plain_text(&text[range.clone()]) => {
                let label = self.converter.convert_label(&text[range])?;
                let string = label.as_text().unwrap_or_default();
                self.copy_cell(string.as_bytes(), 0..string.len())
            }
            _ => self.copy_cell(text, range),
        }
    }

    #[inline(always)]
    fn copy_cell(&mut self, text: &[u8], range: Range<usize>) -> Result<()> {
        let end = self.bytes.len() + range.len();
        self.bytes.try_reserve(range.len() + SHORT_CELL_BYTES)?;
        match text[range.start..].first_chunk::<SHORT_CELL_BYTES>() {
            Some(chunk) if range.len() <= SHORT_CELL_BYTES => self.bytes.extend_from_slice(chunk),
            _ => self.bytes.extend_from_slice(&text[range]),
        }
        self.bytes.truncate(end);
        self.offsets.try_reserve(1)?;
        self.offsets.push(end as u32);
        Ok(())
    }

    /// Ends a row that consists of the values pushed since the previous row.
    pub fn end_list(&mut self, is_valid: bool) -> Result<()> {
        let value_count = self.value_count() as i64;
        memory::push(&mut self.list_offsets, value_count)?;
        memory::push(&mut self.list_validity, is_valid.into())
    }

    fn push_separated_labels(&mut self, cell: &[u8], separator: &str) -> Result<()> {
        let text = self.quoting.unquote(cell)?;
        let text = str::from_utf8(&text).map_err(|_| make_encoding_error())?;
        for label in Label::split_text(text, separator) {
            // `finish` unquotes each value, so it is quoted again as the dialect requires.
            let cell = self.quoting.quote(label);
            self.copy_cell(cell.as_bytes(), 0..cell.len())?;
        }
        self.end_list(self.quoting != Quoting::Json || cell.starts_with(b"\""))
    }

    /// Moves the buffered cells out as a column of strings.
    fn take_text(&mut self) -> (usize, Text) {
        let offsets = std::mem::replace(&mut self.offsets, vec![0]);
        let data = Strided::from_vec(std::mem::take(&mut self.bytes));
        (
            offsets.len() - 1,
            Text::Offsets { offsets: Strided::from_vec(offsets), is_large: false, data },
        )
    }

    /// Dictionary-encodes the buffered labels or keys, while they are still in cache.
    pub fn encode_cells(&mut self) -> Result<()> {
        if !matches!(self.role, Role::Label | Role::Key) || self.stores_strings {
            return Ok(());
        }
        let capacities = (self.bytes.capacity(), self.offsets.capacity());
        let (cell_count, text) = self.take_text();
        self.encode_with(cell_count, |encoder| text.visit(encoder))?;
        drop(text);
        self.bytes.try_reserve(capacities.0)?;
        Ok(self.offsets.try_reserve(capacities.1)?)
    }

    /// Returns whether each row is one label or key, so that `encode_cells_in_place` applies.
    pub fn has_single_labels(&self) -> bool {
        matches!(self.role, Role::Label | Role::Key)
            && self.separator.is_none()
            && !self.stores_strings
    }

    /// Appends `text[get_range(row)]` for each of `row_count` rows, without copying the cells.
    #[inline(always)]
    pub fn encode_cells_in_place(
        &mut self,
        text: &[u8],
        row_count: usize,
        get_range: impl Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        debug_assert_eq!(self.offsets.len(), 1, "buffered cells would be encoded out of order");
        self.encode_with(row_count, |encoder| {
            encoder.visit_strings(
                #[inline(always)]
                move |row| {
                    let range = get_range(row);
                    StoredStr {
                        len: range.end - range.start,
                        bytes_from_start: &text[range.start..],
                    }
                },
            )
        })?;
        self.stores_strings =
            self.labels.len() > MAX_DICTIONARY_LEN && self.converter.returns_strings();
        Ok(())
    }

    /// Appends `cell_count` codes, which `visit_cells` writes by passing the cells to its argument.
    #[inline(always)]
    fn encode_with(
        &mut self,
        cell_count: usize,
        visit_cells: impl FnOnce(EncodeText<u32>) -> Result<()>,
    ) -> Result<()> {
        let Self { converter, codes, labels, interner, .. } = self;
        let first_cell = codes.len();
        codes.try_reserve(cell_count)?;
        codes.resize(first_cell + cell_count, 0);
        let encode_new_string = &mut |cell: &[u8]| {
            memory::check_free_memory_periodically(labels.len())?;
            memory::push(labels, converter.convert_label(cell))?;
            Ok(labels.len() as u32 - 1)
        };
        visit_cells(EncodeText {
            start: 0,
            interner,
            encode_new_string,
            out: &mut codes[first_cell..],
        })
    }

    pub fn finish(mut self) -> Result<BatchColumn> {
        self.encode_cells()?;
        let (value_count, has_lists) = (self.value_count(), self.has_lists());
        let mut column = match self.role {
            _ if value_count == 0 => make_null_column(0),
            Role::Number => make_float_column(self.numbers),
            Role::Id => Column::from_values(value_count, Values::Text(self.take_text().1)),
            Role::Label | Role::Key => {
                let (string_count, strings) = self.take_text();
                let encoded = make_dictionary_column(self.codes, self.labels)?;
                match string_count {
                    0 => encoded,
                    _ => Column::concatenate(vec![
                        encoded,
                        Column::from_values(string_count, Values::Text(strings)),
                    ])?,
                }
            }
        };
        if has_lists {
            column.row_shape = make_list_shape(self.list_offsets, self.list_validity);
        }
        Ok(column.into())
    }
}

impl BatchColumn {
    /// Returns the value that a hive partition gives the column at `column_index`, for each row.
    pub(super) fn from_partition(
        request: &ScanRequest,
        column_index: usize,
        segment: Segment,
    ) -> Result<Self> {
        let value = request.files[segment.file_index].partition[column_index].clone();
        let label = match (value, request.columns[column_index].role) {
            (Some(Label::Text(token)), Role::Label | Role::Number) => {
                let mut cells = CellBuffer::new(request, column_index, Dialect::PARTITION);
                for _ in 0..segment.row_count {
                    cells.push_cell(token.as_bytes(), 0..token.len())?;
                }
                return cells.finish();
            }
            (value, _) => value.unwrap_or(Label::Null),
        };
        let codes = memory::allocate_zeroed::<u8>(segment.row_count)?;
        Ok(make_dictionary_column(codes, vec![Ok(label)])?.into())
    }
}
