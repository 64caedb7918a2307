//! The scalar CSV tokenizer, which defines the accepted syntax, and the search for record
//! boundaries.

use std::ops::Range;

use memchr::{memchr, memchr3, memrchr, memrchr2};

use crate::kernel::csv_index::{CsvIndex, index_csv};
use crate::kernel::get_level;
use crate::memory;
use crate::scan::syntax::{ParseResult, SyntaxError};

const QUOTING_REMEDY: &str =
    "enclose the field in double quotes and double each quote inside it, as RFC 4180 requires";

#[inline(always)]
pub fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Returns the position after the quote that closes the field opened at `opening`.
fn find_closing_quote(text: &[u8], opening: usize) -> Option<usize> {
    let mut position = opening + 1;
    loop {
        position += memchr(b'"', &text[position..])? + 1;
        if text.get(position) != Some(&b'"') {
            return Some(position);
        }
        position += 1;
    }
}

fn skip_spaces(text: &[u8], position: usize) -> usize {
    position + text[position..].iter().take_while(|&&byte| byte == b' ').count()
}

/// Returns the position of the delimiter or line end after the field at `start`, or `text.len()`.
pub fn find_field_end(text: &[u8], start: usize, delimiter: u8) -> ParseResult<usize> {
    let opening = skip_spaces(text, start);
    if text.get(opening) != Some(&b'"') {
        return Ok(
            memchr3(delimiter, b'\n', b'\r', &text[start..]).map_or(text.len(), |len| start + len)
        );
    }
    let unclosed = || SyntaxError::new(opening, "a quoted field is never closed", QUOTING_REMEDY);
    let end = skip_spaces(text, find_closing_quote(text, opening).ok_or_else(unclosed)?);
    match text.get(end) {
        Some(&byte) if byte != delimiter && !is_line_end(byte) => Err(SyntaxError::new(
            opening,
            "a field starts with a quote, but has more text after the closing quote",
            QUOTING_REMEDY,
        )),
        _ => Ok(end),
    }
}

/// Returns the fields of the record that starts at `start`.
pub fn split_record(
    text: &[u8],
    mut start: usize,
    delimiter: u8,
) -> ParseResult<Vec<Range<usize>>> {
    let mut fields = Vec::new();
    loop {
        let end = find_field_end(text, start, delimiter)?;
        memory::push(&mut fields, start..end)?;
        if text.get(end) != Some(&delimiter) {
            return Ok(fields);
        }
        start = end + 1;
    }
}

/// Same as `index_csv`, for any text that has the accepted syntax.
pub fn index_fields<'a>(
    text: &[u8],
    delimiter: u8,
    [delimiters, line_ends]: &'a mut [Vec<u32>; 2],
) -> ParseResult<CsvIndex<'a>> {
    delimiters.clear();
    line_ends.clear();
    let mut start = 0;
    while start <= text.len() {
        let end = find_field_end(text, start, delimiter)?;
        let is_delimiter = text.get(end) == Some(&delimiter);
        memory::push(if is_delimiter { &mut *delimiters } else { &mut *line_ends }, end as u32)?;
        start = end + 1;
    }
    Ok(CsvIndex { delimiters, line_ends, has_quoted_line_end: true })
}

/// Returns the position after the last line end of `text` that is outside quotes. `text` starts at
/// the start of a record.
///
/// An odd run of quotes that follows an ordinary character either closes a field or is literal,
/// so the position after it is outside quotes whatever came before. The search starts from the
/// last such position, which makes it exact and usually O(one record).
pub fn find_last_boundary(text: &[u8], delimiter: u8) -> Option<usize> {
    let mut end = text.len();
    loop {
        let last_line_end = memrchr2(b'\n', b'\r', &text[..end])?;
        let Some(last_quote) = memrchr(b'"', &text[..last_line_end]) else {
            return Some(last_line_end + 1);
        };
        let start = find_unquoted_position(&text[..=last_quote], delimiter);
        if let Some(boundary) = find_last_boundary_from(&text[..=last_line_end], start, delimiter) {
            return Some(boundary);
        }
        end = start.checked_sub(1)?;
    }
}

/// Returns a late position of `text` that is certainly outside quotes.
fn find_unquoted_position(text: &[u8], delimiter: u8) -> usize {
    let mut end = text.len();
    while let Some(last_quote) = memrchr(b'"', &text[..end]) {
        end =
            text[..last_quote].iter().rposition(|&byte| byte != b'"').map_or(0, |index| index + 1);
        if (last_quote + 1 - end) % 2 == 1 && !starts_field(text, end, delimiter) {
            return last_quote + 1;
        }
    }
    0
}

/// Returns whether only spaces are between `position` and the previous separator.
fn starts_field(text: &[u8], position: usize, delimiter: u8) -> bool {
    let previous = text[..position].iter().rfind(|&&byte| byte != b' ');
    previous.is_none_or(|&byte| byte == delimiter || is_line_end(byte))
}

fn find_last_boundary_from(text: &[u8], mut position: usize, delimiter: u8) -> Option<usize> {
    let mut boundary = None;
    loop {
        let quote = memchr(b'"', &text[position..]).map(|index| position + index);
        let unquoted = &text[position..quote.unwrap_or(text.len())];
        boundary = memrchr2(b'\n', b'\r', unquoted).map(|index| position + index + 1).or(boundary);
        let next_position = quote.and_then(|quote| match starts_field(text, quote, delimiter) {
            true => find_closing_quote(text, quote),
            false => Some(quote + 1),
        });
        match next_position {
            Some(next_position) => position = next_position,
            None => return boundary,
        }
    }
}

/// Panics unless the vector kernel and the boundary search agree with the scalar tokenizer on
/// `text`. Unit tests and fuzzers call it.
pub fn check_tokenizers_agree(text: &[u8], delimiter: u8) {
    let (mut scratch, mut buffers) = Default::default();
    let expected = index_fields(text, delimiter, &mut buffers);
    if let Ok(Some(actual)) = index_csv(get_level(), text, delimiter, &mut scratch) {
        let expected = expected.as_ref().expect("the kernel accepts only valid text");
        assert_eq!(actual.delimiters, expected.delimiters);
        assert_eq!(actual.line_ends, expected.line_ends);
    }
    for prefix_len in [text.len() / 3, text.len() / 2, text.len()] {
        let actual = find_last_boundary(&text[..prefix_len], delimiter);
        if let Ok(expected) = &expected {
            let last_line_end =
                expected.line_ends.iter().rfind(|&&end| (end as usize) < prefix_len);
            assert_eq!(actual, last_line_end.map(|&end| end as usize + 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn tokenizers_agree_on_random_text() {
        let fields =
            ["a", "", "\"a,\n\"", "\"\"", "\"\"\"\"", "5\" b", " \"a\" ", "\"\r\"\"a\"\"\"", "\""];
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..20_000 {
            let field_kinds = random.random_range(1..=fields.len());
            let mut text = String::new();
            for _ in 0..random.random_range(0..60) {
                text += fields[random.random_range(0..field_kinds)];
                text += [",", ",", "\n", "\r\n"][random.random_range(0..4)];
            }
            check_tokenizers_agree(text.as_bytes(), b',');
        }
    }
}
