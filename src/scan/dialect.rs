//! How one file writes its cells: their quoting, and the notation of numbers and missing values.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiter::Jiter;

use super::tokens::{Token, has_thousands_form, parse_token};
use crate::error::{ElementError, Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub struct Dialect<'a> {
    pub quoting: Quoting,
    /// `None` unless the file is CSV.
    pub notation: Option<&'a LazyNotation>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// RFC 4180: a quote inside quotes is doubled.
    Doubled,
    /// Spark's CSV, after each `\"` has been rewritten as `""`. A backslash is doubled too.
    Backslash,
    /// One JSON scalar.
    Json,
    None,
}

/// What a sample of a CSV file shows about its values. Few cells need it, so it is found on demand.
pub type LazyNotation = LazyLock<Notation, Box<dyn FnOnce() -> Notation + Send>>;

pub struct Notation {
    /// For each requested column, the mark that it shows, or else that the requested columns of
    /// numbers show. Any other column can only make the mark `Ambiguous`.
    pub decimal_marks: Vec<DecimalMark>,
    /// For each requested column, whether its text is always quoted, as R writes it.
    pub quotes_all_text: Vec<bool>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum DecimalMark {
    #[default]
    Unknown,
    Point,
    Comma,
    /// Both `1.500` and `1,500` are errors.
    Ambiguous,
}

impl DecimalMark {
    /// Returns the mark that `text` certainly has. That of `1.500` or `1,500` is unknown.
    pub fn from_text(text: &str) -> Self {
        match parse_token(text) {
            Token::Float(_) if text.contains(',') => Self::Comma,
            Token::Float(_) if text.contains('.') && !has_thousands_form(text.as_bytes(), b'.') => {
                Self::Point
            }
            _ => Self::Unknown,
        }
    }

    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, mark) | (mark, Self::Unknown) => mark,
            _ if self == other => self,
            _ => Self::Ambiguous,
        }
    }
}

impl Dialect<'_> {
    pub const JSON: Self = Self { quoting: Quoting::Json, notation: None };
    pub const PARTITION: Self = Self { quoting: Quoting::None, notation: None };
}

impl Quoting {
    /// Returns the text of `cell` without its quotes and escapes. Spaces outside quotes are
    /// dropped, and JSON's `null` and `NaN` become the empty string.
    #[inline]
    pub fn unquote(self, cell: &[u8]) -> Result<Cow<'_, [u8]>> {
        Ok(match (self, cell.trim_ascii()) {
            (Self::Doubled, [b'"', inner @ .., b'"']) => undouble_bytes(inner, b"\""),
            (Self::Backslash, [b'"', inner @ .., b'"']) => undouble_bytes(inner, b"\"\\"),
            (Self::Json, [b'"', inner @ .., b'"']) if inner.contains(&b'\\') => {
                Vec::from(Jiter::new(cell).next_str().map_err(|_| make_encoding_error())?).into()
            }
            (Self::Json, [b'"', inner @ .., b'"']) => inner.into(),
            (Self::Json, b"null" | b"NaN") => Cow::Borrowed(&[]),
            (_, text) => text.into(),
        })
    }

    /// Returns a cell from which `unquote` returns `text`.
    pub fn quote(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Json => serde_json::Value::from(text).to_string().into(),
            Self::Doubled if text.contains('"') => {
                format!("\"{}\"", text.replace('"', "\"\"")).into()
            }
            Self::Backslash if text.contains('"') => {
                format!("\"{}\"", text.replace('"', "\"\"").replace('\\', "\\\\")).into()
            }
            _ => text.into(),
        }
    }
}

/// Replaces each pair of one of the `doubled` bytes by a single byte.
#[inline]
fn undouble_bytes<'a>(text: &'a [u8], doubled: &[u8]) -> Cow<'a, [u8]> {
    if !doubled.iter().any(|byte| text.contains(byte)) {
        return text.into();
    }
    let (mut bytes, mut output) = (text.iter().peekable(), Vec::new());
    while let Some(byte) = bytes.next() {
        output.push(*byte);
        bytes.next_if(|&next| next == byte && doubled.contains(byte));
    }
    output.into()
}

pub fn make_encoding_error() -> Error {
    ElementError::other(ErrorKind::Value, "is not valid UTF-8", "save the file as UTF-8").into()
}
