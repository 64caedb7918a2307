//! Detecting how a file quotes its fields: as in RFC 4180, with Spark's `\"`, or not at all.
//!
//! ```text
//! for each block, until the quoting is certain:
//!     check the records that have a quoted field against RFC 4180
//!     if one is invalid: choose the quoting under which the most text is valid
//!     if one could be several rows, and no other shows that the writer quotes: reject the file
//! ```
//!
//! The three agree on text without a quoted field, so a file is never read twice.

use memchr::{memchr, memchr2, memmem, memrchr2};

use super::header::Header;
use super::tokenizer::{
    find_last_boundary, find_line_end, is_line_end, needs_quotes, skip_line_end, split_record,
    starts_field, strip_quotes,
};
use crate::kernel::csv_index::CsvSyntax;
use crate::memory;
use crate::scan::dialect::Quoting;
use crate::scan::syntax::{ParseResult, SyntaxError};
use crate::scan::tokens::{Token, parse_token};

const ESCAPED_QUOTE: &[u8] = b"\\\"";
/// This many valid quoted records in one block show that the writer quotes, unless the file is TSV.
const CONCLUSIVE_QUOTED_RECORD_COUNT: usize = 100;

pub struct QuotingDetector {
    pub quoting: Quoting,
    is_certain: bool,
    /// True until the header or a record shows that the writer quotes.
    may_be_unquoted: bool,
}

/// What the quoted records of some text show. Each position is the start of a record.
#[derive(Default)]
struct Evidence {
    first_invalid: Option<usize>,
    /// The first record whose lines could each be a row of an unquoted file.
    first_ambiguous: Option<usize>,
    /// Whether a record is several rows, and its quotes are cells of one character.
    has_quote_cells: bool,
    has_escaped_quote: bool,
    /// Whether a record has a delimiter, a line end or a doubled quote inside quotes, or whether
    /// `CONCLUSIVE_QUOTED_RECORD_COUNT` is reached.
    writer_quotes: bool,
}

impl QuotingDetector {
    pub fn new(header: &Header) -> Self {
        Self { quoting: Quoting::Doubled, is_certain: false, may_be_unquoted: !header.is_quoted }
    }

    /// Updates `quoting` from `text`, which starts at a record, and rewrites each `\"` escape as
    /// `""`. Unless `is_complete`, the last record may be truncated.
    pub fn inspect_text(
        &mut self,
        header: &Header,
        text: &mut [u8],
        is_complete: bool,
    ) -> ParseResult<()> {
        if !self.is_certain {
            self.choose_quoting(header, text, is_complete)?;
        }
        if self.quoting == Quoting::Backslash {
            rewrite_escaped_quotes(text, header.get_syntax(self.quoting));
        }
        Ok(())
    }

    fn choose_quoting(
        &mut self,
        header: &Header,
        text: &[u8],
        is_complete: bool,
    ) -> ParseResult<()> {
        // A block without the byte that could change the decision costs one `memchr`.
        if memchr(if self.may_be_unquoted { b'"' } else { b'\\' }, text).is_none() {
            return Ok(());
        }
        let has_escape = memchr(b'\\', text)
            .is_some_and(|start| memmem::find(&text[start..], ESCAPED_QUOTE).is_some());
        if !has_escape && !self.may_be_unquoted {
            return Ok(());
        }
        let evidence = collect_evidence(header, text, is_complete, has_escape);
        self.may_be_unquoted &= !evidence.writer_quotes;
        let allows_literal_quotes = self.may_be_unquoted && is_tsv(header);
        if allows_literal_quotes
            && evidence.has_quote_cells
            && find_invalid_line(header, text, is_complete) == usize::MAX
        {
            (self.quoting, self.is_certain) = (Quoting::None, true);
            return Ok(());
        }
        let Some(first_invalid) = evidence.first_invalid else {
            self.is_certain = evidence.has_escaped_quote && !self.may_be_unquoted;
            return match evidence.first_ambiguous.filter(|_| self.may_be_unquoted) {
                Some(position) => Err(SyntaxError::new(
                    position,
                    "a cell starts with a quote that closes only after several complete rows",
                    "write the file with every field quoted, or remove the quote",
                )),
                None => Ok(()),
            };
        };
        let mut valid_len = first_invalid;
        if has_escape {
            let mut rewritten = memory::copy_slice(text)?;
            rewrite_escaped_quotes(&mut rewritten, header.get_syntax(Quoting::Backslash));
            let first_invalid =
                collect_evidence(header, &rewritten, is_complete, true).first_invalid;
            if first_invalid.is_none_or(|position| position > valid_len) {
                (self.quoting, valid_len) =
                    (Quoting::Backslash, first_invalid.unwrap_or(usize::MAX));
            }
        }
        if allows_literal_quotes && find_invalid_line(header, text, is_complete) > valid_len {
            self.quoting = Quoting::None;
        }
        self.is_certain = true;
        Ok(())
    }
}

/// Returns whether the file is TSV, many writers of which do not quote.
fn is_tsv(header: &Header) -> bool {
    header.delimiter == b'\t'
}

/// Checks each record of `text` that has a quoted field, up to the first invalid one. Unless `text`
/// `has_escape`, it stops as soon as `writer_quotes` is set.
fn collect_evidence(header: &Header, text: &[u8], is_complete: bool, has_escape: bool) -> Evidence {
    let (syntax, mut evidence) = (header.get_syntax(Quoting::Doubled), Evidence::default());
    let len = if is_complete { text.len() } else { find_last_boundary(text, syntax).unwrap_or(0) };
    let (mut position, mut quoted_record_count) = (0, 0);
    while let Some(quote) = text.get(position..len).and_then(|rest| memchr(b'"', rest)) {
        let quote = position + quote;
        position = quote + 1;
        if !starts_field(text, quote, syntax) {
            continue;
        }
        let start = memrchr2(b'\n', b'\r', &text[..quote]).map_or(0, |line_end| line_end + 1);
        let fields = match split_record(text, start, syntax) {
            Ok(fields) if fields.len() == header.names.len() => fields,
            _ => return Evidence { first_invalid: Some(start), ..evidence },
        };
        position = fields[fields.len() - 1].end;
        if let Some(rows) = split_into_rows(header, &text[start..position]) {
            let has_quote_cells = has_quote_cells(&rows);
            if has_quote_cells || !has_mixed_types(header, &rows) {
                evidence.has_quote_cells |= has_quote_cells;
                evidence.first_ambiguous.get_or_insert(start);
                continue;
            }
        }
        for content in fields.into_iter().filter_map(|field| strip_quotes(text, field)) {
            evidence.has_escaped_quote |= content.windows(2).any(|pair| pair == ESCAPED_QUOTE);
            evidence.writer_quotes |= needs_quotes(content, header.delimiter);
        }
        quoted_record_count += 1;
        evidence.writer_quotes |=
            quoted_record_count >= CONCLUSIVE_QUOTED_RECORD_COUNT && !is_tsv(header);
        if evidence.writer_quotes && !has_escape {
            break;
        }
    }
    evidence
}

/// Returns the cells of each line of `record` if, without quoting, each line has all fields and
/// several lines have a value in a requested field.
fn split_into_rows<'a>(header: &Header, record: &'a [u8]) -> Option<Vec<Vec<&'a [u8]>>> {
    memchr2(b'\n', b'\r', record)?;
    let lines = record.split(|&byte| is_line_end(byte)).filter(|line| !line.is_empty());
    let split_line = |line: &'a [u8]| {
        let cells: Vec<_> = line.split(|&byte| byte == header.delimiter).collect();
        (cells.len() == header.names.len()).then_some(cells)
    };
    let rows: Vec<_> = lines.map(split_line).collect::<Option<_>>()?;
    let has_value = |row: &&Vec<&[u8]>| {
        header.field_indices.iter().flatten().any(|&field| !row[field].trim_ascii().is_empty())
    };
    (rows.iter().filter(has_value).count() > 1).then_some(rows)
}

/// Returns whether one field is a lone `"` in both the first and the last of `rows`, as in a column
/// of tokens.
fn has_quote_cells(rows: &[Vec<&[u8]>]) -> bool {
    rows[0].iter().zip(&rows[rows.len() - 1]).any(|(&first, &last)| first == b"\"" && last == first)
}

/// Returns whether a requested field is a number in some of `rows`, and text in others.
fn has_mixed_types(header: &Header, rows: &[Vec<&[u8]>]) -> bool {
    header.field_indices.iter().flatten().any(|&field| {
        let tokens = rows.iter().map(|row| parse_token(&String::from_utf8_lossy(row[field])));
        let are_text = tokens.filter(|&token| token != Token::Missing).map(|t| t == Token::Text);
        are_text.clone().any(|is_text| is_text) && are_text.clone().any(|is_text| !is_text)
    })
}

/// Returns the start of the first line that, without quoting, has the wrong number of fields, or
/// `usize::MAX`.
fn find_invalid_line(header: &Header, text: &[u8], is_complete: bool) -> usize {
    let mut start = 0;
    while start < text.len() {
        let end = find_line_end(text, start);
        let line = &text[start..end];
        let field_count = 1 + line.iter().filter(|&&byte| byte == header.delimiter).count();
        let is_skipped = line.trim_ascii().is_empty() || (end == text.len() && !is_complete);
        if field_count != header.names.len() && !is_skipped {
            return start;
        }
        start = skip_line_end(text, end);
    }
    usize::MAX
}

/// Replaces each `\"` inside a quoted field by `""`. Applying it twice changes nothing more.
fn rewrite_escaped_quotes(text: &mut [u8], syntax: CsvSyntax) {
    let (mut position, mut is_quoted) = (0, false);
    while let Some(offset) = text.get(position..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        position += offset;
        match (is_quoted, &text[position..]) {
            (false, [b'"', ..]) => is_quoted = starts_field(text, position, syntax),
            (true, [_, b'"', ..]) => {
                text[position] = b'"';
                position += 1;
            }
            (true, [b'\\', b'\\', ..]) => position += 1,
            (true, [b'"', ..]) => is_quoted = false,
            _ => {}
        }
        position += 1;
    }
}
