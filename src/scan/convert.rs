//! Converting one cell of a text file to a label, a key or a number.

use super::dialect::{DecimalMark, Dialect, Quoting, make_encoding_error};
use super::request::{Role, ScanRequest, ValueKind, format_excerpt};
use super::tokens::{MISSING_MARKERS, Token, has_thousands_form, parse_token, parse_whole_float};
use crate::error::{ElementError, ErrorKind, Result};
use crate::label::Label;

/// Among numeric labels, the label of a cell that equals a string in `ignore`.
pub const IGNORED_TOKEN_LABEL: i64 = i64::MIN;

/// Converts the cells of one requested column of one file, and records their kinds.
#[derive(Clone, Copy)]
pub struct CellConverter<'a> {
    pub request: &'a ScanRequest,
    pub column_index: usize,
    pub dialect: Dialect<'a>,
}

impl CellConverter<'_> {
    fn record_kind(&self, kind: ValueKind) {
        self.request.record_value_kind(self.column_index, kind);
    }

    /// Converts one distinct `cell` of a label or key column.
    pub fn convert_label(&self, cell: &[u8]) -> Result<Label> {
        let (types, is_json) = (&self.request.types, self.dialect.quoting == Quoting::Json);
        let unquoted = self.dialect.quoting.unquote(cell)?;
        let text = str::from_utf8(&unquoted).map_err(|_| make_encoding_error())?;
        let is_quoted = cell.trim_ascii_start().starts_with(b"\"");
        let is_label = self.request.columns[self.column_index].role == Role::Label;
        let is_in = |labels: &[String]| is_label && labels.iter().any(|label| label == text);
        let (is_ignored, token) = (is_in(&types.ignored_tokens), parse_token(text.trim_ascii()));
        let is_null = match token {
            Token::Missing if !is_quoted && is_json => true,
            Token::Missing if !is_quoted && !text.is_empty() => self.is_missing_among_text(text),
            _ => false,
        };
        if is_null && (is_json || !(is_ignored || is_in(&types.listed_labels))) {
            return Ok(Label::Null);
        }
        let is_json_string = is_json && is_quoted;
        match token {
            _ if is_ignored => {}
            Token::Text if is_label || !is_json_string => self.record_kind(ValueKind::Text),
            _ if is_json_string => self.record_kind(ValueKind::JsonString),
            Token::Missing => {}
            _ => self.record_kind(ValueKind::Number),
        }
        if is_label {
            self.record_column_names(text);
        }
        match token {
            _ if !(is_label && types.labels_are_numbers) => Label::from_text(text),
            _ if is_ignored => Ok(Label::Int(IGNORED_TOKEN_LABEL)),
            Token::Missing => Ok(Label::Null),
            Token::Boolean(value) => Ok(Label::Int(value.into())),
            Token::Integer(value) => Label::from_integer(value),
            Token::Float(value) => parse_whole_float(text, value)
                .map_or_else(|| Label::from_float(value), Label::from_integer),
            Token::Text => Err(ElementError::other(
                ErrorKind::Value,
                format!("is {}, where other labels are numbers", format_excerpt(text)),
                "correct it, list it in ignore=, or pass labels= as strings to read the labels as text",
            )
            .into()),
        }
    }

    /// Returns whether `convert_label` returns only strings and nulls, in a column where the empty
    /// string is null, and whether further cells cannot change that.
    pub fn returns_strings(&self) -> bool {
        let (request, types) = (self.request, &self.request.types);
        let lists_empty_string =
            types.listed_labels.iter().chain(&types.ignored_tokens).any(String::is_empty);
        request.columns[self.column_index].role == Role::Key
            || (request.has_value_kind(self.column_index, ValueKind::Text)
                && !types.labels_are_numbers
                && !lists_empty_string)
    }

    /// Returns false unless the CSV `cell` certainly is its own label, if labels are strings.
    #[inline(always)]
    pub fn is_plain_text(cell: &[u8]) -> bool {
        let may_be_missing =
            cell.len() <= 5 && matches!(cell.first(), Some(b'n' | b'N' | b'<' | b'#' | b'\\'));
        !may_be_missing
            && cell.first().is_some_and(|&byte| byte > b'"')
            && cell[cell.len() - 1] > b' '
    }

    /// Returns whether an unquoted token such as `NA` is a missing value even in a text column.
    fn is_missing_among_text(&self, text: &str) -> bool {
        self.dialect.notation.is_some_and(|notation| {
            MISSING_MARKERS.contains(&text) || notation.quotes_all_text[self.column_index]
        })
    }

    /// Records each column whose name is the label `text`.
    fn record_column_names(&self, text: &str) {
        for (column_index, column) in self.request.columns.iter().enumerate() {
            if column.name.eq_ignore_ascii_case(text) {
                self.request.record_value_kind(column_index, ValueKind::NameIsLabel);
            }
        }
    }

    /// Converts a score or a weight. A missing value is NaN.
    #[inline(always)]
    pub fn convert_number(&self, cell: &[u8]) -> Result<f64> {
        match fast_float2::parse::<f64, _>(cell) {
            Ok(value) if value.abs() < 2f64.powi(53) && !has_thousands_form(cell, b'.') => {
                Ok(value)
            }
            _ => self.convert_uncommon_number(cell),
        }
    }

    #[inline(never)]
    fn convert_uncommon_number(&self, cell: &[u8]) -> Result<f64> {
        let text = self.dialect.quoting.unquote(cell)?;
        let text = String::from_utf8_lossy(text.trim_ascii());
        let unclear = ("which is not clearly a number", "write it like 1234.5");
        let (problem, remedy) = match parse_token(&text) {
            Token::Missing => return Ok(f64::NAN),
            Token::Boolean(value) => return Ok(value.into()),
            Token::Integer(value) if value as f64 as i128 == value => return Ok(value as f64),
            Token::Integer(_) => ("an integer that float64 cannot represent", "rescale the column"),
            Token::Float(_)
                if has_thousands_form(text.as_bytes(), b'.') && !self.has_decimal_point() =>
            {
                (
                    "which could be thousands or have a decimal point",
                    "write thousands like 1500, and fractions like 1.5 or 1.5000",
                )
            }
            Token::Float(value) => {
                if text.contains(',') {
                    self.record_kind(ValueKind::DecimalComma);
                }
                return Ok(value);
            }
            Token::Text if has_thousands_form(text.as_bytes(), b',') => {
                match (self.get_decimal_mark(), text.replace(',', ".").parse()) {
                    (DecimalMark::Comma, Ok(value)) => return Ok(value),
                    _ => unclear,
                }
            }
            Token::Text => unclear,
        };
        let problem = format!("is {}, {problem}", format_excerpt(&text));
        Err(ElementError::other(ErrorKind::Value, problem, remedy).into())
    }

    fn get_decimal_mark(&self) -> DecimalMark {
        self.dialect
            .notation
            .map_or(DecimalMark::Point, |notation| notation.decimal_marks[self.column_index])
    }

    /// Returns whether `1.500` is one and a half. If the file's sample does not show its decimal
    /// mark, it is unless the column is a frequency, or any number in the source has a decimal
    /// comma.
    fn has_decimal_point(&self) -> bool {
        match self.get_decimal_mark() {
            DecimalMark::Unknown if self.request.columns[self.column_index].is_frequency() => false,
            DecimalMark::Unknown => {
                self.record_kind(ValueKind::AmbiguousPoint);
                !self.request.types.has_decimal_comma
            }
            mark => mark == DecimalMark::Point,
        }
    }
}
