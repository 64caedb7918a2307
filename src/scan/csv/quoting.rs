//! Detecting how a file quotes its fields: as in RFC 4180, with Spark's `\"`, or not at all.
//!
//! ```text
//! for each block, until the quoting is certain:
//!     check the records that have a quoted field against RFC 4180
//!     if one is invalid: choose the quoting under which the most text is valid
//! ```
//!
//! The three agree on text without a quoted field, so a file is never read twice.

use std::ops::Range;

use memchr::{memchr, memchr2, memmem, memrchr2};

use super::header::Header;
use super::tokenizer::{
    find_last_boundary, find_line_end, is_line_end, skip_line_end, split_record, starts_field,
};
use crate::kernel::csv_index::CsvSyntax;
use crate::memory;
use crate::scan::dialect::Quoting;
use crate::scan::syntax::{ParseResult, SyntaxError};
use crate::scan::tokens::{Token, parse_token};

const ESCAPED_QUOTE: &[u8] = b"\\\"";

pub struct QuotingDetector {
    pub quoting: Quoting,
    is_certain: bool,
    /// True only for TSV, many writers of which do not quote.
    may_be_unquoted: bool,
}

/// What the quoted records of some text show. Each position is the start of a record.
#[derive(Default)]
struct Evidence {
    first_invalid: Option<usize>,
    /// The first record whose lines could each be a row of an unquoted file.
    first_ambiguous: Option<usize>,
    has_escaped_quote: bool,
    /// Whether a record has a delimiter, a line end or a doubled quote inside quotes.
    needs_quotes: bool,
}

impl QuotingDetector {
    pub fn new(header: &Header) -> Self {
        let may_be_unquoted = header.delimiter == b'\t' && !header.is_quoted;
        Self { quoting: Quoting::Doubled, is_certain: false, may_be_unquoted }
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
        let has_escape = memchr(b'\\', text)
            .is_some_and(|start| memmem::find(&text[start..], ESCAPED_QUOTE).is_some());
        if !has_escape && !self.may_be_unquoted {
            return Ok(());
        }
        let evidence = collect_evidence(header, text, is_complete);
        self.may_be_unquoted &= !evidence.needs_quotes;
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
            let first_invalid = collect_evidence(header, &rewritten, is_complete).first_invalid;
            if first_invalid.is_none_or(|position| position > valid_len) {
                (self.quoting, valid_len) =
                    (Quoting::Backslash, first_invalid.unwrap_or(usize::MAX));
            }
        }
        if self.may_be_unquoted && find_invalid_line(header, text, is_complete) > valid_len {
            self.quoting = Quoting::None;
        }
        self.is_certain = true;
        Ok(())
    }
}

/// Checks each record of `text` that has a quoted field, up to the first invalid one.
fn collect_evidence(header: &Header, text: &[u8], is_complete: bool) -> Evidence {
    let (syntax, mut evidence) = (header.get_syntax(Quoting::Doubled), Evidence::default());
    if memchr(b'"', text).is_none() {
        return evidence;
    }
    let len = if is_complete { text.len() } else { find_last_boundary(text, syntax).unwrap_or(0) };
    let mut position = 0;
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
        if could_be_several_rows(header, &text[start..position]) {
            evidence.first_ambiguous.get_or_insert(start);
            continue;
        }
        for content in fields.into_iter().filter_map(|field| strip_quotes(text, field)) {
            evidence.has_escaped_quote |= content.windows(2).any(|pair| pair == ESCAPED_QUOTE);
            evidence.needs_quotes |= needs_quotes(content, header.delimiter);
        }
    }
    evidence
}

/// Returns the text between the quotes of a quoted `field`.
pub fn strip_quotes(text: &[u8], field: Range<usize>) -> Option<&[u8]> {
    text[field].trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")
}

pub fn needs_quotes(content: &[u8], delimiter: u8) -> bool {
    content.iter().any(|&byte| byte == delimiter || byte == b'"' || is_line_end(byte))
}

/// Returns whether `record` has several lines that each have all fields, and whether each requested
/// field is a number in either all or none of them.
fn could_be_several_rows(header: &Header, record: &[u8]) -> bool {
    let lines = record.split(|&byte| is_line_end(byte)).filter(|line| !line.is_empty());
    let rows: Vec<Vec<_>> =
        lines.map(|line| line.split(|&byte| byte == header.delimiter).collect()).collect();
    let has_mixed_types = |&field: &usize| {
        let tokens = rows.iter().map(|row| parse_token(&String::from_utf8_lossy(row[field])));
        let are_text = tokens.filter(|&token| token != Token::Missing).map(|t| t == Token::Text);
        are_text.clone().any(|is_text| is_text) && are_text.clone().any(|is_text| !is_text)
    };
    rows.len() > 1
        && rows.iter().all(|row| row.len() == header.names.len())
        && !header.field_indices.iter().flatten().any(has_mixed_types)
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
