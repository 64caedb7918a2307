//! From a block of JSON objects to the requested columns.
//!
//! ```text
//! for each row object:
//!     for each key: if it is requested, note where its value is; skip the value
//!     append each noted value to its column, or a null if the key was absent
//! ```

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use jiter::{Jiter, JiterError, Peek};

use super::boundary::BlockPosition;
use super::surrogates::invalidate_lone_surrogates;
use crate::error::{ElementError, ErrorKind};
use crate::label::Label;
use crate::memory;
use crate::scan::batch::BatchColumn;
use crate::scan::cells::CellBuffer;
use crate::scan::dialect::Dialect;
use crate::scan::request::{FileRequest, ScanRequest, ValueKind, format_excerpt};
use crate::scan::syntax::{ParseResult, ParsedColumn, SyntaxError};

/// The cells of this many rows are encoded together.
const TILE_ROWS: usize = 4096;
const MAX_NESTING_DEPTH: usize = 200;
const MAX_LISTED_KEYS: usize = 200;

/// Where the value of a requested column is in the current row.
#[derive(Clone)]
struct Location {
    /// The number of objects between the row and the value. A key that has the whole name wins.
    depth: usize,
    range: Range<usize>,
}

/// Returns the number of rows in `text`, and the requested columns.
pub fn parse_block(
    request: &ScanRequest,
    file: &FileRequest,
    text: &mut [u8],
    is_array: bool,
    position: BlockPosition,
) -> ParseResult<(usize, Vec<ParsedColumn>)> {
    let (row_count, columns) = match parse_rows(request, text, is_array, position) {
        Err(_) if invalidate_lone_surrogates(text) => {
            parse_rows(request, text, is_array, position)?
        }
        result => result?,
    };
    for (column_index, column) in columns.iter().enumerate() {
        if matches!(column, ParsedColumn::Stored(_)) {
            request.record_value_kind(column_index, ValueKind::Column);
            file.stored_columns.fetch_or(1 << column_index, Relaxed);
        }
    }
    if position.is_first && row_count > 0 {
        let lacks_column = columns.iter().enumerate().any(|(column_index, column)| {
            matches!(column, ParsedColumn::Absent(_)) && request.requires_column(file, column_index)
        });
        let keys = list_keys(text, is_array, position, if lacks_column { row_count } else { 1 })?;
        file.json_keys.get_or_init(|| keys);
    }
    Ok((row_count, columns))
}

fn parse_rows(
    request: &ScanRequest,
    text: &[u8],
    is_array: bool,
    position: BlockPosition,
) -> ParseResult<(usize, Vec<ParsedColumn>)> {
    let mut builders: Vec<_> =
        (0..request.columns.len()).map(|index| ColumnBuilder::new(request, index)).collect();
    let mut locations = vec![None; builders.len()];
    let names: Vec<_> =
        request.columns.iter().map(|column| column.name.as_bytes()).enumerate().collect();
    let (mut row_count, mut cursor) = (0, 0);
    loop {
        let is_first_row = position.is_first && row_count == 0;
        let Some(row_start) =
            find_next_row(text, cursor, is_array, is_first_row, position.is_last)?
        else {
            break;
        };
        let mut parser = Parser::new(text, row_start);
        parser.locate_values(&names, 0, &mut locations)?;
        cursor = parser.get_position();
        row_count += 1;
        for (builder, location) in builders.iter_mut().zip(&mut locations) {
            builder.push_row(text, location.take().map(|location: Location| location.range))?;
            if row_count % TILE_ROWS == 0 {
                builder.cells.encode_cells()?;
            }
        }
    }
    Ok((
        row_count,
        builders.into_iter().map(|builder| builder.finish(text)).collect::<ParseResult<_>>()?,
    ))
}

/// Returns the position of the next row object at or after `cursor`, or `None` at the end of
/// `text`.
#[inline(always)]
fn find_next_row(
    text: &[u8],
    cursor: usize,
    is_array: bool,
    is_first_row: bool,
    is_last_block: bool,
) -> ParseResult<Option<usize>> {
    let skip_whitespace = |cursor: usize| text.len() - text[cursor..].trim_ascii_start().len();
    let mut cursor = skip_whitespace(cursor);
    if is_array {
        cursor = if is_first_row { skip_whitespace(cursor + 1) } else { cursor };
        match text.get(cursor) {
            Some(b']') if is_last_block && skip_whitespace(cursor + 1) == text.len() => {
                return Ok(None);
            }
            Some(b']') if !is_last_block => {}
            Some(b',') if !is_first_row => cursor = skip_whitespace(cursor + 1),
            None if !is_last_block => return Ok(None),
            Some(_) if is_first_row => {}
            _ => {
                return Err(make_syntax_error(
                    cursor,
                    "expected a comma, or the end of the array and of the file",
                ));
            }
        }
    } else if cursor == text.len() {
        return Ok(None);
    }
    match text.get(cursor) {
        Some(b'{') => Ok(Some(cursor)),
        _ => Err(make_syntax_error(cursor, "expected an object")),
    }
}

/// Returns the first distinct keys of the first `row_count` rows of `text`, a file's first block.
fn list_keys(
    text: &[u8],
    is_array: bool,
    position: BlockPosition,
    row_count: usize,
) -> ParseResult<Vec<String>> {
    let (mut keys, mut cursor) = (Vec::<String>::new(), 0);
    for row in 0..row_count {
        let Some(row_start) = find_next_row(text, cursor, is_array, row == 0, position.is_last)?
        else {
            break;
        };
        let mut parser = Parser::new(text, row_start);
        let convert = |error: JiterError| convert_error(row_start, &error);
        let mut next_key = parser.jiter.next_object().map_err(convert)?;
        while let Some(key) = next_key {
            if keys.len() == MAX_LISTED_KEYS {
                return Ok(keys);
            } else if !keys.iter().any(|listed_key| listed_key == key) {
                keys.push(key.into());
            }
            parser.skip_value()?;
            next_key = parser.jiter.next_key().map_err(convert)?;
        }
        cursor = parser.get_position();
    }
    Ok(keys)
}

fn make_syntax_error(position: usize, problem: impl std::fmt::Display) -> SyntaxError {
    let remedy = "the file must be JSON Lines or one JSON array, with an object for each row";
    SyntaxError::new(position, format!("the text cannot be read as JSON ({problem})"), remedy)
}

struct Parser<'a> {
    jiter: Jiter<'a>,
    /// The position in the block at which `jiter` starts.
    offset: usize,
}

impl<'a> Parser<'a> {
    #[inline(always)]
    fn new(text: &'a [u8], offset: usize) -> Self {
        Self { jiter: Jiter::new(&text[offset..]).with_allow_inf_nan(), offset }
    }

    #[inline(always)]
    fn get_position(&self) -> usize {
        self.offset + self.jiter.current_index()
    }

    /// Skips the next value, and returns its first byte and its range.
    #[inline(always)]
    fn skip_value(&mut self) -> ParseResult<(Peek, Range<usize>)> {
        let offset = self.offset;
        let peek = self.jiter.peek().map_err(|error| convert_error(offset, &error))?;
        let start = self.get_position();
        match peek {
            Peek::String => self.jiter.known_bytes().map(drop),
            _ => self.jiter.known_skip(peek),
        }
        .map_err(|error| convert_error(offset, &error))?;
        Ok((peek, start..self.get_position()))
    }

    /// Reads the object at the current position, and stores where each of the `names` is in it.
    /// A name is a column index, and the part of the column's name that is still to be matched.
    fn locate_values(
        &mut self,
        names: &[(usize, &[u8])],
        depth: usize,
        locations: &mut [Option<Location>],
    ) -> ParseResult<()> {
        let offset = self.offset;
        let convert = move |error: JiterError| convert_error(offset, &error);
        let mut next_key = self.jiter.next_object().map_err(convert)?;
        while let Some(key) = next_key.map(str::as_bytes) {
            let (mut matched_columns, mut nested_names) = (0u64, Vec::new());
            for (name_index, &(column_index, name)) in names.iter().enumerate() {
                if name.first() == key.first()
                    && name.get(key.len()).is_none_or(|&byte| byte == b'.')
                {
                    match name.strip_prefix(key) {
                        Some([]) => matched_columns |= 1 << name_index,
                        Some([_, rest @ ..]) if depth < MAX_NESTING_DEPTH => {
                            nested_names.push((column_index, rest))
                        }
                        _ => {}
                    }
                }
            }
            let range = if !nested_names.is_empty()
                && self.jiter.peek().map_err(convert)? == Peek::Object
            {
                let start = self.get_position();
                self.locate_values(&nested_names, depth + 1, locations)?;
                start..self.get_position()
            } else {
                self.skip_value()?.1
            };
            while matched_columns != 0 {
                let (column_index, name) = names[matched_columns.trailing_zeros() as usize];
                matched_columns &= matched_columns - 1;
                match &locations[column_index] {
                    Some(location) if location.depth == depth => {
                        let problem = format!(
                            "the key {} occurs twice in one object",
                            format_excerpt(&String::from_utf8_lossy(name))
                        );
                        return Err(SyntaxError::new(range.start, problem, "remove one"));
                    }
                    Some(location) if location.depth < depth => {}
                    _ => locations[column_index] = Some(Location { depth, range: range.clone() }),
                }
            }
            next_key = self.jiter.next_key().map_err(convert)?;
        }
        Ok(())
    }
}

#[cold]
fn convert_error(offset: usize, error: &JiterError) -> SyntaxError {
    make_syntax_error(offset + error.index, &error.error_type)
}

/// The rows of one column. They are scalars or flat lists, unless `is_nested`.
struct ColumnBuilder<'a> {
    request: &'a ScanRequest,
    column_index: usize,
    cells: CellBuffer<'a>,
    /// Where each row's value is. It is empty if the key is absent.
    ranges: Vec<Range<u32>>,
    /// The null rows before the first value, which decides whether they are null lists.
    leading_null_count: Option<usize>,
    is_nested: bool,
}

impl<'a> ColumnBuilder<'a> {
    fn new(request: &'a ScanRequest, column_index: usize) -> Self {
        let cells = CellBuffer::new(request, column_index, Dialect::JSON);
        Self {
            request,
            column_index,
            cells,
            ranges: Vec::new(),
            leading_null_count: Some(0),
            is_nested: false,
        }
    }

    #[inline(always)]
    fn push_row(&mut self, text: &[u8], range: Option<Range<usize>>) -> ParseResult<()> {
        let range = range.unwrap_or_default();
        memory::push(&mut self.ranges, range.start as u32..range.end as u32)?;
        let first_byte = text[range.clone()].first().copied().unwrap_or(b'n');
        let (is_null, is_list) = (matches!(first_byte, b'n' | b'N'), first_byte == b'[');
        let has_separator = self.request.columns[self.column_index].separator.is_some();
        let mut has_lists = self.cells.has_lists() || has_separator;
        if let Some(null_count) = &mut self.leading_null_count {
            if is_null {
                *null_count += 1;
                return Ok(());
            }
            has_lists |= is_list;
            self.push_leading_nulls(has_lists)?;
        }
        let result = match first_byte {
            _ if self.is_nested => Ok(()),
            b'[' if has_separator => Err(ElementError::other(
                ErrorKind::Other,
                "is a list, but separator= splits strings",
                "remove the separator, or write one string for each row",
            )
            .into()),
            b'[' if has_lists => return self.push_list(text, range),
            _ if is_null && has_lists => self.cells.end_list(false),
            b'{' | b'[' => return self.mark_nested(),
            _ if has_lists && !has_separator => return self.mark_nested(),
            _ => self.cells.push_cell(text, range.clone()),
        };
        result.map_err(|error| {
            SyntaxError::from_cell(self.request, self.column_index, range.start, error)
        })
    }

    fn mark_nested(&mut self) -> ParseResult<()> {
        self.is_nested = true;
        Ok(())
    }

    fn push_leading_nulls(&mut self, as_lists: bool) -> ParseResult<()> {
        for _ in 0..self.leading_null_count.take().unwrap_or(0) {
            if as_lists { self.cells.end_list(false) } else { self.cells.push_value(b"", 0..0) }?;
        }
        Ok(())
    }

    fn push_list(&mut self, text: &[u8], range: Range<usize>) -> ParseResult<()> {
        let offset = range.start;
        let mut parser = Parser::new(&text[..range.end], offset);
        let mut next_item = parser.jiter.next_array();
        while next_item.map_err(|error| convert_error(offset, &error))?.is_some() {
            let (peek, item) = parser.skip_value()?;
            if matches!(peek, Peek::Array | Peek::Object) {
                return self.mark_nested();
            }
            self.cells.push_value(text, item.clone()).map_err(|error| {
                SyntaxError::from_cell(self.request, self.column_index, item.start, error)
            })?;
            next_item = parser.jiter.array_step();
        }
        Ok(self.cells.end_list(true)?)
    }

    fn finish(mut self, text: &[u8]) -> ParseResult<ParsedColumn> {
        self.push_leading_nulls(false)?;
        if self.ranges.iter().all(Range::is_empty) {
            return Ok(ParsedColumn::Absent(self.cells.finish()?));
        }
        if !self.is_nested {
            return Ok(ParsedColumn::Stored(self.cells.finish()?));
        }
        let rows = self.ranges.iter().map(|range| {
            let value = &text[range.start as usize..range.end as usize];
            Label::from_utf8(if value.is_empty() { b"null" } else { value }).map_err(|error| {
                SyntaxError::from_cell(self.request, self.column_index, range.start as usize, error)
            })
        });
        Ok(ParsedColumn::Stored(BatchColumn::NestedJson(memory::try_collect(rows)?)))
    }
}
