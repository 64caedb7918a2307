//! From a block of CSV text to the requested columns.
//!
//! ```text
//! for each tile of whole records that fits in the L2 cache:
//!     index its delimiters and line ends
//!     list the lines that are records, and check their number of fields
//!     for each requested column, append its cell of every record
//! ```

use std::ops::Range;

use super::header::{Header, PADDED_COLUMNS_REMEDY, is_markdown_separator, match_name, parse_name};
use super::tokenizer::{
    find_last_boundary, find_line_end, index_fields, skip_line_end, split_record,
};
use crate::error::{Error, ErrorKind};
use crate::kernel::csv_index::{CsvIndex, CsvSyntax, index_csv};
use crate::kernel::get_level;
use crate::memory;
use crate::scan::batch::make_null_column;
use crate::scan::cells::CellBuffer;
use crate::scan::dialect::{Dialect, Quoting};
use crate::scan::request::{ColumnRequest, Role, ScanRequest};
use crate::scan::syntax::{ParseResult, ParsedColumn, SyntaxError};
use crate::scan::tokens::{Token, parse_token};

const TILE_BYTES: usize = 128 << 10;
/// The ids of a tile count as quoted if any of this many first ones is.
const QUOTED_ID_SAMPLE_RECORDS: usize = 16;

/// A line that has as many fields as the header.
#[derive(Clone, Copy)]
struct Record {
    start: u32,
    end: u32,
    /// The index of its first delimiter in the `CsvIndex`.
    first_delimiter: u32,
}

/// How lines of only delimiters are read. pandas writes one for a row of missing values, and
/// spreadsheets for an unused row, usually at the end.
#[derive(PartialEq)]
enum EmptyRows {
    Kept,
    SkippedAtEnd,
    Skipped,
}

fn classify_empty_rows(request: &ScanRequest, header: &Header) -> EmptyRows {
    let list_count = request.columns.iter().filter(|column| column.separator.is_some()).count();
    let field_count = header.names.len();
    if [1, list_count].contains(&field_count) {
        EmptyRows::Kept
    } else if (0..field_count).all(|field| header.field_indices.contains(&Some(field)))
        && !request.columns.iter().any(ColumnRequest::rejects_missing)
    {
        EmptyRows::SkippedAtEnd
    } else {
        EmptyRows::Skipped
    }
}

fn is_blank_byte(header: &Header, byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == header.delimiter
}

/// Returns the whole records `text` without any last lines that are rows only if a row follows.
pub fn trim_empty_rows<'a>(request: &ScanRequest, header: &Header, text: &'a [u8]) -> &'a [u8] {
    if classify_empty_rows(request, header) != EmptyRows::SkippedAtEnd {
        return text;
    }
    let last_value = text.iter().rposition(|&byte| !is_blank_byte(header, byte));
    &text[..last_value.map_or(0, |position| skip_line_end(text, find_line_end(text, position)))]
}

/// Returns the number of rows in `text`, and the requested columns.
pub fn parse_block(
    request: &ScanRequest,
    header: &Header,
    quoting: Quoting,
    text: &[u8],
) -> ParseResult<(usize, Vec<ParsedColumn>)> {
    let syntax = header.get_syntax(quoting);
    let dialect = Dialect { quoting, notation: Some(&header.notation) };
    let mut buffers: Vec<_> =
        (0..request.columns.len()).map(|index| CellBuffer::new(request, index, dialect)).collect();
    let (mut kernel_scratch, mut scalar_scratch) = Default::default();
    let (mut records, mut row_count, mut tile_start) = (Vec::new(), 0, 0);
    let mut second_header = None;
    while tile_start < text.len() {
        let rest = &text[tile_start..];
        let tile_len = rest.get(..TILE_BYTES).and_then(|tile| find_last_boundary(tile, syntax));
        let tile = &rest[..tile_len.unwrap_or(rest.len())];
        let mut parse_tile = || -> ParseResult<usize> {
            // A very long tile would need a position for each of its bytes.
            let index = match tile.len() <= 8 * TILE_BYTES {
                true => index_csv(get_level(), tile, syntax, &mut kernel_scratch)?,
                false => None,
            };
            let index = match index {
                Some(index) => index,
                None => index_fields(tile, syntax, &mut scalar_scratch)?,
            };
            let tile = Tile { request, header, syntax, text: tile, index };
            let position = tile.list_records(&mut records)?;
            second_header = second_header.or(position.map(|position| tile_start + position));
            for (column_index, buffer) in buffers.iter_mut().enumerate() {
                tile.append_column(&records, column_index, buffer)?;
            }
            Ok(records.len())
        };
        row_count += parse_tile()
            .map_err(|error| SyntaxError { position: tile_start + error.position, ..error })?;
        tile_start += tile.len();
    }
    // The error is raised last, since the labels of the block may show that the line is a row.
    if let Some(position) = second_header {
        let problem = "the line is a second header, which differs from the first";
        let remedy = "pass the original files, and do not concatenate them";
        return Err(SyntaxError {
            position,
            error: Error::from_kind(ErrorKind::Value, problem, remedy),
        });
    }
    let columns =
        buffers.into_iter().zip(&header.field_indices).map(|(buffer, field)| match field {
            Some(_) => Ok(ParsedColumn::Stored(buffer.finish()?)),
            None => Ok(ParsedColumn::Absent(make_null_column(row_count).into())),
        });
    Ok((row_count, columns.collect::<ParseResult<_>>()?))
}

#[derive(Clone, Copy)]
struct Tile<'a> {
    request: &'a ScanRequest,
    header: &'a Header,
    syntax: CsvSyntax,
    text: &'a [u8],
    index: CsvIndex<'a>,
}

impl Tile<'_> {
    #[inline(always)]
    fn get_field(&self, record: Record, field_index: usize) -> Range<usize> {
        let delimiter_index = record.first_delimiter as usize + field_index;
        let delimiters = self.index.delimiters;
        let start =
            if field_index == 0 { record.start } else { delimiters[delimiter_index - 1] + 1 };
        let is_last = field_index + 1 == self.header.names.len();
        let end = if is_last { record.end } else { delimiters[delimiter_index] };
        start as usize..end as usize
    }

    /// Replaces `records` by the lines of this tile that are neither blank nor a header. Returns
    /// the position of the first line that is another header than the file's.
    fn list_records(&self, records: &mut Vec<Record>) -> ParseResult<Option<usize>> {
        let CsvIndex { delimiters, line_ends } = self.index;
        let delimiter_count = self.header.names.len() - 1;
        let first_field = self.header.field_indices.iter().flatten().next().copied().unwrap_or(0);
        let keeps_blank_rows = classify_empty_rows(self.request, self.header) != EmptyRows::Skipped;
        let (mut next_start, mut next_delimiter, mut second_header) = (0, 0, None);
        records.clear();
        records.try_reserve(line_ends.len()).map_err(Error::from)?;
        for &end in line_ends {
            let (start, first_delimiter) =
                (std::mem::replace(&mut next_start, end + 1), next_delimiter);
            if start == end && !(delimiter_count == 0 && self.is_empty_line(end as usize)) {
                continue;
            }
            next_delimiter += delimiter_count;
            let is_before_end =
                |index: usize| delimiters.get(index).is_some_and(|&position| position < end);
            let has_all_fields = delimiter_count == 0 || is_before_end(next_delimiter - 1);
            let line = start as usize..end as usize;
            if !has_all_fields || is_before_end(next_delimiter) {
                next_delimiter = first_delimiter
                    + delimiters[first_delimiter..].partition_point(|&position| position < end);
                self.validate_irregular_line(line, next_delimiter - first_delimiter + 1)?;
                continue;
            }
            let record = Record { start, end, first_delimiter: first_delimiter as u32 };
            let cell = &self.text[self.get_field(record, first_field)];
            let may_be_blank = cell.first().is_none_or(|&byte| byte == b' ');
            if may_be_blank && !keeps_blank_rows && self.is_blank(line.clone()) {
                continue;
            }
            match self.header.may_be_name(cell).then(|| self.classify_line(line.start, cell)) {
                None | Some(Ok(LineKind::Row)) => records.push(record),
                Some(Ok(LineKind::SameHeader)) => {}
                Some(Ok(LineKind::OtherHeader)) => {
                    second_header = second_header.or(Some(line.start))
                }
                Some(Err(error)) => return Err(error),
            }
        }
        Ok(second_header)
    }

    /// Returns whether the line end at `position`, which follows another, ends a line of its own.
    fn is_empty_line(&self, position: usize) -> bool {
        position < self.text.len() && !self.text[..=position].ends_with(b"\r\n")
    }

    fn append_column(
        &self,
        records: &[Record],
        column_index: usize,
        buffer: &mut CellBuffer,
    ) -> ParseResult<()> {
        let Some(field_index) = self.header.field_indices[column_index] else {
            return Ok(());
        };
        if buffer.has_single_labels() {
            let tile = *self;
            let get_range = move |row: usize| tile.get_field(records[row], field_index);
            return Ok(buffer.encode_cells_in_place(self.text, records.len(), get_range)?);
        }
        let fields = records.iter().map(|&record| self.get_field(record, field_index));
        let is_quoted = |field: Range<usize>| self.text[field].starts_with(b"\"");
        let has_quoted_ids = self.request.columns[column_index].role == Role::Id
            && fields.clone().take(QUOTED_ID_SAMPLE_RECORDS).any(is_quoted);
        if has_quoted_ids {
            let fields = fields.map(|field| self.clear_missing_id(field, column_index));
            return self.push_cells(fields, column_index, buffer);
        }
        self.push_cells(fields, column_index, buffer)
    }

    /// Returns `field`, or an empty range if it is an unquoted `NA` in a column of quoted text.
    #[inline(always)]
    fn clear_missing_id(&self, field: Range<usize>, column_index: usize) -> Range<usize> {
        let cell = &self.text[field.clone()];
        let is_missing = !cell.starts_with(b"\"")
            && str::from_utf8(cell).is_ok_and(|text| parse_token(text) == Token::Missing)
            && self.header.notation.quotes_all_text[column_index];
        if is_missing { field.start..field.start } else { field }
    }

    #[inline(always)]
    fn push_cells(
        &self,
        fields: impl Iterator<Item = Range<usize>>,
        column_index: usize,
        buffer: &mut CellBuffer,
    ) -> ParseResult<()> {
        for field in fields {
            buffer.push_cell(self.text, field.clone()).map_err(|error| {
                SyntaxError::from_cell(self.request, column_index, field.start, error)
            })?;
        }
        Ok(buffer.encode_cells()?)
    }

    /// Returns whether `line` has only spaces and delimiters, as a spreadsheet's empty row does.
    fn is_blank(&self, line: Range<usize>) -> bool {
        self.text[line].iter().all(|&byte| is_blank_byte(self.header, byte))
    }

    /// Rejects a line that has `field_count` fields, unlike the header, unless it is blank.
    #[cold]
    fn validate_irregular_line(&self, line: Range<usize>, field_count: usize) -> ParseResult<()> {
        // DOS ends a text file with the byte 0x1a.
        if self.is_blank(line.clone()) || self.text[line.clone()] == [0x1a] {
            return Ok(());
        }
        let problem = format!(
            "the line has {field_count} fields, but the header has {}",
            self.header.names.len()
        );
        let remedy = match self.header.delimiter {
            b' ' => &format!("each space is a delimiter, so {PADDED_COLUMNS_REMEDY}"),
            _ => {
                "a CSV file needs as many cells in every line, and quotes around a cell that \
                 contains the delimiter"
            }
        };
        Err(SyntaxError::new(line.start, problem, remedy))
    }

    /// Classifies the line at `start`, which contains `cell`.
    #[inline(never)]
    fn classify_line(&self, start: usize, cell: &[u8]) -> ParseResult<LineKind> {
        let (header, cell) = (self.header, parse_name(cell)?);
        if header.is_markdown
            && is_markdown_separator(&self.text[start..find_line_end(self.text, start)])
        {
            return Ok(LineKind::SameHeader);
        }
        let is_name = |name: &String| name.eq_ignore_ascii_case(cell.trim_start_matches("# "));
        if !header.names.iter().any(is_name) {
            return Ok(LineKind::Row);
        }
        let comment_len = if self.text[start..].starts_with(b"# ") { 2 } else { 0 };
        let fields = split_record(self.text, start + comment_len, self.syntax)?;
        let names: Vec<_> =
            memory::try_collect(fields.into_iter().map(|field| parse_name(&self.text[field])))?;
        let mut columns = self.request.columns.iter().zip(&header.field_indices);
        let has_requested_names = columns
            .all(|(column, field)| field.is_none() || !match_name(&names, &column.name).is_empty());
        Ok(match names == header.names {
            true => LineKind::SameHeader,
            false if has_requested_names && !header.names_are_values => LineKind::OtherHeader,
            false => LineKind::Row,
        })
    }
}

enum LineKind {
    Row,
    SameHeader,
    /// It has all requested names, but differs from the header.
    OtherHeader,
}
