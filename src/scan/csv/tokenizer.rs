//! The scalar CSV tokenizer, which defines the accepted syntax, and the search for record
//! boundaries.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3, memrchr, memrchr2};

use crate::kernel::csv_index::{CsvIndex, CsvSyntax};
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

/// Returns whether `byte` may stand between a quoted field and its separators.
#[inline(always)]
fn is_padding(byte: u8, syntax: CsvSyntax) -> bool {
    byte == b' ' && syntax.delimiter != b' '
}

fn skip_padding(text: &[u8], position: usize, syntax: CsvSyntax) -> usize {
    position + text[position..].iter().take_while(|&&byte| is_padding(byte, syntax)).count()
}

/// Returns the position of the delimiter or line end after the field at `start`, or `text.len()`.
pub fn find_field_end(text: &[u8], start: usize, syntax: CsvSyntax) -> ParseResult<usize> {
    let (delimiter, opening) = (syntax.delimiter, skip_padding(text, start, syntax));
    if !syntax.has_quotes || text.get(opening) != Some(&b'"') {
        return Ok(
            memchr3(delimiter, b'\n', b'\r', &text[start..]).map_or(text.len(), |len| start + len)
        );
    }
    let unclosed = || SyntaxError::new(opening, "a quoted field is never closed", QUOTING_REMEDY);
    let end = skip_padding(text, find_closing_quote(text, opening).ok_or_else(unclosed)?, syntax);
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
    syntax: CsvSyntax,
) -> ParseResult<Vec<Range<usize>>> {
    let mut fields = Vec::new();
    loop {
        let end = find_field_end(text, start, syntax)?;
        memory::push(&mut fields, start..end)?;
        if text.get(end) != Some(&syntax.delimiter) {
            return Ok(fields);
        }
        start = end + 1;
    }
}

/// Returns the text between the quotes of a quoted `field`.
pub fn strip_quotes(text: &[u8], field: Range<usize>) -> Option<&[u8]> {
    text[field].trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")
}

pub fn needs_quotes(content: &[u8], delimiter: u8) -> bool {
    content.iter().any(|&byte| byte == delimiter || byte == b'"' || is_line_end(byte))
}

/// Returns the start of the line after the one that ends at `line_end`.
pub fn skip_line_end(text: &[u8], line_end: usize) -> usize {
    text.len().min(line_end + 1 + usize::from(text[line_end..].starts_with(b"\r\n")))
}

/// Returns the position of the first line end at or after `start`, or `text.len()`.
pub fn find_line_end(text: &[u8], start: usize) -> usize {
    memchr2(b'\n', b'\r', &text[start..]).map_or(text.len(), |len| start + len)
}

/// Same as `index_csv`, for any text that has the accepted syntax.
pub fn index_fields<'a>(
    text: &[u8],
    syntax: CsvSyntax,
    [delimiters, line_ends]: &'a mut [Vec<u32>; 2],
) -> ParseResult<CsvIndex<'a>> {
    delimiters.clear();
    line_ends.clear();
    let mut start = 0;
    while start <= text.len() {
        let end = find_field_end(text, start, syntax)?;
        let is_delimiter = text.get(end) == Some(&syntax.delimiter);
        memory::push(if is_delimiter { &mut *delimiters } else { &mut *line_ends }, end as u32)?;
        start = end + 1;
    }
    Ok(CsvIndex { delimiters, line_ends })
}

/// Returns the position after the last line end of `text` that is outside quotes. `text` starts at
/// the start of a record. A CR at the end of `text` does not count, since an LF may follow it.
///
/// An odd run of quotes that follows an ordinary character either closes a field or is literal,
/// so the position after it is outside quotes whatever came before. The search starts from the
/// last such position, which makes it exact and usually O(one record).
pub fn find_last_boundary(text: &[u8], syntax: CsvSyntax) -> Option<usize> {
    let mut end = text.len() - usize::from(text.ends_with(b"\r"));
    loop {
        let last_line_end = memrchr2(b'\n', b'\r', &text[..end])?;
        let last_quote = syntax.has_quotes.then(|| memrchr(b'"', &text[..last_line_end]));
        let Some(last_quote) = last_quote.flatten() else {
            return Some(last_line_end + 1);
        };
        let start = find_unquoted_position(&text[..=last_quote], syntax);
        if let Some(boundary) = find_last_boundary_from(&text[..=last_line_end], start, syntax) {
            return Some(boundary);
        }
        end = start.checked_sub(1)?;
    }
}

/// Returns a late position of `text` that is certainly outside quotes.
fn find_unquoted_position(text: &[u8], syntax: CsvSyntax) -> usize {
    let mut end = text.len();
    while let Some(last_quote) = memrchr(b'"', &text[..end]) {
        end =
            text[..last_quote].iter().rposition(|&byte| byte != b'"').map_or(0, |index| index + 1);
        if (last_quote + 1 - end) % 2 == 1 && !starts_field(text, end, syntax) {
            return last_quote + 1;
        }
    }
    0
}

/// Returns whether only spaces are between `position` and the previous separator.
pub fn starts_field(text: &[u8], position: usize, syntax: CsvSyntax) -> bool {
    let previous = text[..position].iter().rfind(|&&byte| !is_padding(byte, syntax));
    previous.is_none_or(|&byte| byte == syntax.delimiter || is_line_end(byte))
}

fn find_last_boundary_from(text: &[u8], mut position: usize, syntax: CsvSyntax) -> Option<usize> {
    let mut boundary = None;
    loop {
        let quote = memchr(b'"', &text[position..]).map(|index| position + index);
        let unquoted = &text[position..quote.unwrap_or(text.len())];
        boundary = memrchr2(b'\n', b'\r', unquoted).map(|index| position + index + 1).or(boundary);
        let next_position = quote.and_then(|quote| match starts_field(text, quote, syntax) {
            true => find_closing_quote(text, quote),
            false => Some(quote + 1),
        });
        match next_position {
            Some(next_position) => position = next_position,
            None => return boundary,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::kernel::csv_index::index_csv;
    use crate::kernel::get_level;

    /// Panics unless the vector kernel and the boundary search agree with the scalar tokenizer on
    /// `text`.
    fn check_tokenizers_agree(text: &[u8], syntax: CsvSyntax) {
        let (mut scratch, mut buffers) = Default::default();
        let expected = index_fields(text, syntax, &mut buffers);
        if let Ok(Some(actual)) = index_csv(get_level(), text, syntax, &mut scratch) {
            let expected = expected.as_ref().expect("the kernel accepts only valid text");
            assert_eq!(actual.delimiters, expected.delimiters);
            assert_eq!(actual.line_ends, expected.line_ends);
        }
        for prefix_len in [text.len() / 3, text.len() / 2, text.len()] {
            let actual = find_last_boundary(&text[..prefix_len], syntax);
            if let Ok(expected) = &expected {
                let search_len = prefix_len - usize::from(text[..prefix_len].ends_with(b"\r"));
                let last_line_end =
                    expected.line_ends.iter().rfind(|&&end| (end as usize) < search_len);
                assert_eq!(actual, last_line_end.map(|&end| end as usize + 1));
            }
        }
    }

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
            let has_quotes = random.random_ratio(9, 10);
            check_tokenizers_agree(text.as_bytes(), CsvSyntax { delimiter: b',', has_quotes });
        }
    }
}
