//! Converting the text of one cell to a label, a key or a number.

use std::borrow::Cow;

use jiter::Jiter;

use super::request::{Role, ScanRequest, ValueKind};
use crate::error::{ElementError, Error, ErrorKind, Result};
use crate::label::Label;

/// Among numeric labels, the label of a cell that equals a string in `ignore`.
pub const IGNORED_TOKEN_LABEL: i64 = i64::MIN;

/// What programs write for a missing number. Among strings these are labels: NA is Namibia.
const MISSING_TOKENS: [&str; 9] = ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "\\n"];

/// How a cell is quoted.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Csv,
    /// One JSON scalar.
    Json,
    /// No quoting.
    Plain,
}

/// What the text of a cell spells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Missing,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text,
}

impl Dialect {
    /// Returns the text of `cell` without its quotes and escapes. Spaces around a CSV cell are
    /// dropped, and JSON's `null` and `NaN` become the empty string.
    #[inline]
    pub fn unquote(self, cell: &[u8]) -> Result<Cow<'_, [u8]>> {
        Ok(match (self, if self == Self::Csv { cell.trim_ascii() } else { cell }) {
            (Self::Csv, [b'"', inner @ .., b'"']) if inner.contains(&b'"') => {
                // Quotes come in pairs here, so every second piece between them is empty.
                let pieces: Vec<_> =
                    inner.trim_ascii().split(|&byte| byte == b'"').step_by(2).collect();
                pieces.join(&b'"').into()
            }
            (Self::Csv, [b'"', inner @ .., b'"']) => inner.trim_ascii().into(),
            (Self::Json, [b'"', inner @ .., b'"']) if inner.contains(&b'\\') => {
                Vec::from(Jiter::new(cell).next_str().map_err(|_| make_encoding_error())?).into()
            }
            (Self::Json, [b'"', inner @ .., b'"']) => inner.into(),
            (Self::Json, b"null" | b"NaN") => Cow::Borrowed(&[]),
            (_, text) => text.into(),
        })
    }
}

pub fn make_encoding_error() -> Error {
    ElementError::other(ErrorKind::Value, "is not valid UTF-8", "save the file as UTF-8").into()
}

/// Classifies `text`. Digits with a leading zero are text, such as a postcode, and so is `1,000`,
/// in which the comma could be a decimal mark or a thousands separator.
pub fn parse_token(text: &str) -> Token {
    if text.len() <= 5 {
        if MISSING_TOKENS.iter().any(|token| token.eq_ignore_ascii_case(text)) {
            return Token::Missing;
        } else if let Ok(value) = text.to_ascii_lowercase().parse() {
            return Token::Boolean(value);
        }
    }
    let unsigned = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
    let is_negative = text.starts_with(['-', '\u{2212}']);
    match unsigned.as_bytes() {
        [b'0', b'0'..=b'9', ..] => return Token::Text,
        [b'0'..=b'9' | b'.' | b',' | b'i' | b'I', ..]
            if !has_thousands_form(unsigned.as_bytes(), b',') => {}
        _ => return Token::Text,
    }
    if let Ok(value) = unsigned.parse::<i128>() {
        return Token::Integer(if is_negative { -value } else { value });
    }
    match fast_float2::parse::<f64, _>(unsigned.replacen(',', ".", 1)) {
        Ok(value) => Token::Float(if is_negative { -value } else { value }),
        Err(_) => Token::Text,
    }
}

/// Returns whether `text` is one to three digits, then `mark`, then three digits.
#[inline]
pub fn has_thousands_form(text: &[u8], mark: u8) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'1'..=b'9', leading @ .., middle, a, b, c] if *middle == mark && leading.len() < 3 => {
            leading.iter().chain([a, b, c]).all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

/// Converts one distinct `cell` of the label or key column at `column_index`.
pub fn convert_cell(
    request: &ScanRequest,
    column_index: usize,
    dialect: Dialect,
    cell: &[u8],
) -> Result<Label> {
    let unquoted = dialect.unquote(cell)?;
    let text = str::from_utf8(&unquoted).map_err(|_| make_encoding_error())?;
    let is_json_string = dialect == Dialect::Json && cell.starts_with(b"\"");
    if text.is_empty() && dialect == Dialect::Json && !is_json_string {
        return Ok(Label::Null);
    }
    let is_label = request.columns[column_index].role == Role::Label;
    let is_ignored = is_label && request.types.ignored_tokens.iter().any(|token| token == text);
    let token = parse_token(text);
    match token {
        _ if is_ignored => {}
        Token::Text if is_label || !is_json_string => {
            request.record_value_kind(column_index, ValueKind::Text)
        }
        _ if is_json_string => request.record_value_kind(column_index, ValueKind::JsonString),
        Token::Missing => {}
        _ => request.record_value_kind(column_index, ValueKind::Number),
    }
    match token {
        _ if !(is_label && request.types.labels_are_numbers) => Label::from_text(text),
        _ if is_ignored => Ok(Label::Int(IGNORED_TOKEN_LABEL)),
        Token::Missing => Ok(Label::Null),
        Token::Boolean(value) => Ok(Label::Int(value.into())),
        Token::Integer(value) => Label::from_integer(value),
        // Parsed as a float, 9007199254740993.0 would become its neighbor.
        Token::Float(value) => match text.trim_end_matches('0').strip_suffix('.').map(str::parse) {
            Some(Ok(integer)) => Label::from_integer(integer),
            _ => Label::from_float(value),
        },
        Token::Text => Err(ElementError::other(
            ErrorKind::Value,
            format!("is {}, where other labels are numbers", Label::from_text(text)?),
            "correct it, list it in ignore=, or pass labels= as strings to read the labels as text",
        )
        .into()),
    }
}
