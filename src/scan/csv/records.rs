//! From a block of CSV text to the requested columns.
//!
//! ```text
//! for each tile of whole records that fits in the L2 cache:
//!     index its delimiters and line ends
//!     list the lines that are records, and check their number of fields
//!     for each requested column, append its cell of every record
//! ```

use std::ops::Range;

use super::header::{Header, match_name, parse_name};
use super::tokenizer::{find_last_boundary, index_fields, is_line_end, split_record};
use crate::kernel::csv_index::{CsvIndex, index_csv};
use crate::kernel::get_level;
use crate::memory;
use crate::scan::batch::make_null_column;
use crate::scan::cells::CellBuffer;
use crate::scan::request::ScanRequest;
use crate::scan::syntax::{ParseResult, ParsedColumn, SyntaxError};
use crate::scan::tokens::Dialect;

const TILE_BYTES: usize = 128 << 10;

/// A line that has as many fields as the header.
#[derive(Clone, Copy)]
struct Record {
    start: u32,
    end: u32,
    /// The index of its first delimiter in the `CsvIndex`.
    first_delimiter: u32,
}

/// Returns the number of rows in `text`, and the requested columns.
pub fn parse_block(
    request: &ScanRequest,
    header: &Header,
    text: &[u8],
) -> ParseResult<(usize, Vec<ParsedColumn>)> {
    let mut buffers: Vec<_> = (0..request.columns.len())
        .map(|index| CellBuffer::new(request, index, Dialect::Csv))
        .collect();
    let (mut kernel_scratch, mut scalar_scratch) = Default::default();
    let (mut records, mut row_count, mut tile_start) = (Vec::new(), 0, 0);
    while tile_start < text.len() {
        let rest = &text[tile_start..];
        let tile_len =
            rest.get(..TILE_BYTES).and_then(|tile| find_last_boundary(tile, header.delimiter));
        let tile = &rest[..tile_len.unwrap_or(rest.len())];
        let mut parse_tile = || -> ParseResult<usize> {
            // A very long tile would need a position for each of its bytes.
            let index = match tile.len() <= 8 * TILE_BYTES {
                true => index_csv(get_level(), tile, header.delimiter, &mut kernel_scratch)?,
                false => None,
            };
            let index = match index {
                Some(index) => index,
                None => index_fields(tile, header.delimiter, &mut scalar_scratch)?,
            };
            let tile = Tile { request, header, text: tile, index };
            tile.list_records(&mut records)?;
            for (column_index, buffer) in buffers.iter_mut().enumerate() {
                tile.append_column(&records, column_index, buffer)?;
            }
            Ok(records.len())
        };
        row_count += parse_tile()
            .map_err(|error| SyntaxError { position: tile_start + error.position, ..error })?;
        tile_start += tile.len();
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

    /// Replaces `records` by the lines of this tile that are neither blank nor a header.
    fn list_records(&self, records: &mut Vec<Record>) -> ParseResult<()> {
        let CsvIndex { delimiters, line_ends, has_quoted_line_end } = self.index;
        let delimiter_count = self.header.names.len() - 1;
        let first_field = self.header.field_indices.iter().flatten().next().copied().unwrap_or(0);
        let checks_tabs =
            has_quoted_line_end && self.header.delimiter == b'\t' && delimiter_count > 0;
        let (mut next_start, mut next_delimiter) = (0, 0);
        records.clear();
        records.try_reserve(line_ends.len()).map_err(crate::error::Error::from)?;
        for &end in line_ends {
            let (start, first_delimiter) =
                (std::mem::replace(&mut next_start, end + 1), next_delimiter);
            if start == end {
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
            if (may_be_blank && self.is_blank(line.clone()))
                || (self.header.may_be_name(cell) && self.is_repeated_header(line.clone(), cell)?)
            {
                continue;
            } else if checks_tabs {
                self.reject_merged_lines(line)?;
            }
            records.push(record);
        }
        Ok(())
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
        for &record in records {
            let field = self.get_field(record, field_index);
            buffer.push_cell(self.text, field.clone()).map_err(|error| {
                SyntaxError::from_cell(self.request, column_index, field.start, error)
            })?;
        }
        Ok(buffer.encode_cells()?)
    }

    /// Returns whether `line` has only spaces and delimiters, as a spreadsheet's empty row does.
    fn is_blank(&self, line: Range<usize>) -> bool {
        self.text[line]
            .iter()
            .all(|&byte| byte.is_ascii_whitespace() || byte == self.header.delimiter)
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
        let remedy = "a CSV file needs as many cells in every line, and quotes around a cell \
                      that contains the delimiter";
        Err(SyntaxError::new(line.start, problem, remedy))
    }

    /// Returns whether `line`, which contains `cell`, repeats the header. A line that has all
    /// requested names but differs from the header is an error.
    #[inline(never)]
    fn is_repeated_header(&self, line: Range<usize>, cell: &[u8]) -> ParseResult<bool> {
        let (header, cell) = (self.header, parse_name(cell)?);
        if !header.names.iter().any(|name| name.eq_ignore_ascii_case(&cell)) {
            return Ok(false);
        }
        let fields = split_record(self.text, line.start, header.delimiter)?;
        let names: Vec<_> =
            memory::try_collect(fields.into_iter().map(|field| parse_name(&self.text[field])))?;
        let mut columns = self.request.columns.iter().zip(&header.field_indices);
        if names == header.names {
            return Ok(true);
        } else if columns
            .any(|(column, field)| field.is_some() && match_name(&names, &column.name).is_empty())
        {
            return Ok(false);
        }
        let problem = "the line is a second header, which differs from the first";
        Err(SyntaxError::new(
            line.start,
            problem,
            "pass the original files, and do not concatenate them",
        ))
    }

    /// Rejects a TSV record whose physical lines each look like a whole record. Many TSV writers do
    /// not quote, so two unrelated quotes would silently merge the rows between them.
    fn reject_merged_lines(&self, line: Range<usize>) -> ParseResult<()> {
        let physical_lines = self.text[line.clone()]
            .split(|&byte| is_line_end(byte))
            .filter(|line| !line.is_empty());
        let mut field_counts =
            physical_lines.map(|line| 1 + line.iter().filter(|&&byte| byte == b'\t').count());
        if field_counts.clone().count() > 1
            && field_counts.all(|count| count == self.header.names.len())
        {
            let problem = "a cell starts with a quote that closes only after several complete rows";
            return Err(SyntaxError::new(
                line.start,
                problem,
                "write the file with quoting, or remove the quote",
            ));
        }
        Ok(())
    }
}
