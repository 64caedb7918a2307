//! Typing ids that are text, so that `100000.0` matches `100000` and a time matches in any notation.
//!
//! An id column is numbers, or times, only if all its values in all tables are. Otherwise `1.0` and
//! `NA` are ordinary strings, and only UUIDs, R's `1e+05` and the `MISSING_MARKERS` are typed.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::column::arrow::KeyType;
use crate::error::{ElementError, ErrorKind, Result};
use crate::label::Label;
use crate::scan::{
    MAX_MISSING_TOKEN_BYTES, MISSING_MARKERS, Token, count_significant_digits, parse_identifier,
    parse_token,
};

/// The kinds of value in one id column.
#[derive(Clone, Copy, Default)]
pub struct IdKinds {
    pub has_number: bool,
    has_time: bool,
    has_text: bool,
    /// Whether the caller has declared the column as strings, which have no normal form.
    pub is_verbatim: bool,
    /// Whether `normalize_id` changes or rejects some value.
    has_uncommon_form: bool,
    /// The same, if the column is text.
    pub has_uncommon_text: bool,
    has_uppercase_uuid: bool,
    has_lowercase_uuid: bool,
    /// The least magnitude at which a number may have lost digits.
    pub min_rounded_magnitude: Option<f64>,
}

enum ParsedId {
    Missing,
    /// The normal form of a whole number or of a time.
    Number(String),
    Time(String),
    Text,
}

impl IdKinds {
    pub fn add_string(&mut self, text: &str) {
        let normal_form = match parse_id(text) {
            ParsedId::Missing => None,
            ParsedId::Number(normal_form) => {
                self.has_number = true;
                if normal_form != text {
                    self.add_rounded_magnitude(find_rounded_magnitude(text));
                }
                Some(normal_form)
            }
            ParsedId::Time(normal_form) => {
                self.has_time = true;
                Some(normal_form)
            }
            ParsedId::Text => return self.has_text = true,
        };
        self.has_uncommon_form |= normal_form.is_none_or(|normal_form| normal_form != text);
    }

    /// Records the case of `text`, if it is a UUID.
    pub fn add_uuid_case(&mut self, text: &str) {
        if is_uuid(text) {
            let has_uppercase = text.bytes().any(|byte| byte.is_ascii_uppercase());
            self.has_uppercase_uuid |= has_uppercase;
            self.has_lowercase_uuid |= !has_uppercase;
        }
    }

    pub fn add_rounded_magnitude(&mut self, magnitude: Option<f64>) {
        self.min_rounded_magnitude =
            self.min_rounded_magnitude.into_iter().chain(magnitude).reduce(f64::min);
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.add_rounded_magnitude(other.min_rounded_magnitude);
        Self {
            has_number: self.has_number | other.has_number,
            has_time: self.has_time | other.has_time,
            has_text: self.has_text | other.has_text,
            is_verbatim: self.is_verbatim | other.is_verbatim,
            has_uncommon_form: self.has_uncommon_form | other.has_uncommon_form,
            has_uncommon_text: self.has_uncommon_text | other.has_uncommon_text,
            has_uppercase_uuid: self.has_uppercase_uuid | other.has_uppercase_uuid,
            has_lowercase_uuid: self.has_lowercase_uuid | other.has_lowercase_uuid,
            min_rounded_magnitude: self.min_rounded_magnitude,
        }
    }

    /// Returns whether the column is text, whatever its other values are.
    pub fn is_text(self) -> bool {
        self.is_verbatim || self.has_text || (self.has_number && self.has_time)
    }

    fn has_typed_values(self) -> bool {
        !self.is_text() && (self.has_number || self.has_time)
    }

    fn has_mixed_case_uuids(self) -> bool {
        self.has_uppercase_uuid && self.has_lowercase_uuid
    }

    /// Returns whether `normalize_id` may change or reject an id of a batch of this column. The
    /// batch has the kinds `batch_kinds`.
    pub fn needs_normalization(self, batch_kinds: Self) -> bool {
        match self.has_typed_values() {
            true => batch_kinds.has_uncommon_form,
            false => batch_kinds.has_uncommon_text || self.has_mixed_case_uuids(),
        }
    }

    /// Returns the normal form of the id `text` in this column.
    pub fn normalize_id(self, text: &str) -> Result<String> {
        if self.is_verbatim && !MISSING_MARKERS.contains(&text) {
            return Ok(text.into());
        } else if !self.has_typed_values() && !is_typed_among_text(text) {
            let is_uuid = self.has_mixed_case_uuids() && is_uuid(text);
            return Ok(if is_uuid { text.to_ascii_lowercase() } else { text.into() });
        }
        match parse_id(text) {
            ParsedId::Number(normal_form) | ParsedId::Time(normal_form) => Ok(normal_form),
            ParsedId::Missing | ParsedId::Text => Err(make_missing_id_error().into()),
        }
    }

    /// Rejects `value`, which is in an id that one table repeats, if different rows may have it by
    /// accident. `self` has the kinds of that table's column.
    pub fn validate_repeated_value(self, value: &Label, is_whole_id: bool) -> Result<()> {
        let is_rounded =
            |magnitude: f64| self.min_rounded_magnitude.is_some_and(|min| magnitude >= min);
        let has_lost_digits = match value {
            Label::Int(value) => is_rounded(value.unsigned_abs() as f64),
            Label::Text(text) if is_whole_id && parse_token(text) == Token::Missing => {
                let problem = format!("is missing, since {:?} occurs more than once", &**text);
                let remedy = "give every row an id or, if this is one, remove its repeated rows";
                return Err(ElementError::other(ErrorKind::Other, problem, remedy).into());
            }
            Label::Text(text) => match parse_token(text) {
                Token::Integer(value) => is_rounded(value.unsigned_abs() as f64),
                _ => find_rounded_magnitude(text).is_some(),
            },
            _ => false,
        };
        if has_lost_digits {
            let problem =
                "repeats an id that has lost digits as a float, so the rows may be distinct";
            let remedy = "export the ids again from their origin, as integers or strings";
            return Err(ElementError::other(ErrorKind::Other, problem, remedy).into());
        }
        Ok(())
    }
}

/// Returns whether `text` is one of the `MISSING_MARKERS`, or a whole number in the form of R's
/// `1e+05`. A `+`, a backslash or a `#` is in each such text.
pub fn is_typed_among_text(text: &str) -> bool {
    MISSING_MARKERS.contains(&text)
        || (matches!(text.as_bytes(), [.., b'e', b'+', _, _])
            && matches!(parse_identifier(text), Token::Integer(_))
            && find_rounded_magnitude(text).is_none())
}

/// Returns false only if `encoded_id` is too long for a missing value, and has no float as text.
pub fn may_be_missing_or_rounded(encoded_id: &[u8]) -> bool {
    (1..=MAX_MISSING_TOKEN_BYTES + 1).contains(&encoded_id.len())
        || memchr::memchr3(b'+', b'.', b',', encoded_id).is_some()
}

/// Returns the magnitude of the float `text`, if it may be the rounding of a longer integer.
fn find_rounded_magnitude(text: &str) -> Option<f64> {
    let Token::Float(value) = parse_token(text) else { return None };
    // Excel prints 6 digits from 1E+11, and R prints 15.
    let min_abbreviated = if text.contains("E+") { 1e11 } else { 1e15 };
    let magnitude = value.abs();
    let is_abbreviated = magnitude >= min_abbreviated
        && magnitude >= 10f64.powi(count_significant_digits(text) as i32);
    (magnitude.is_finite() && (is_abbreviated || magnitude >= 2f64.powi(53))).then_some(magnitude)
}

fn is_uuid(text: &str) -> bool {
    text.len() == 36
        && text.bytes().enumerate().all(|(index, byte)| match index {
            8 | 13 | 18 | 23 => byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        })
}

fn parse_id(text: &str) -> ParsedId {
    match parse_identifier(text) {
        Token::Missing => ParsedId::Missing,
        Token::Integer(value) => ParsedId::Number(value.to_string()),
        _ => normalize_time(text).map_or(ParsedId::Text, ParsedId::Time),
    }
}

pub fn make_missing_id_error() -> ElementError {
    ElementError::other(ErrorKind::Other, "is missing", "give every row an id")
}

/// Returns the normal form of an ISO 8601 date or timestamp.
fn normalize_time(text: &str) -> Option<String> {
    let date: NaiveDate = text.get(..10).filter(|date| date.as_bytes()[4] == b'-')?.parse().ok()?;
    if text.len() == 10 {
        return Some(format_time(date.into(), false));
    }
    let time = text[10..].strip_prefix(['T', ' '])?;
    match time.parse() {
        Ok(time) => Some(format_time(date.and_time(time), false)),
        Err(_) => {
            let time = DateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f%#z")
                .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M:%S%.f%#z"));
            Some(format_time(time.ok()?.naive_utc(), true))
        }
    }
}

/// A date equals its midnight, which pandas writes as a date. A time with a zone is in UTC.
fn format_time(time: NaiveDateTime, has_zone: bool) -> String {
    match has_zone {
        true => format!("{time}Z"),
        false if time.time() == NaiveTime::MIN => time.date().to_string(),
        false => time.to_string(),
    }
}

/// Returns the text of an id that Arrow stores as `value`, an integer or hexadecimal bytes.
pub fn format_typed_id((type_name, scale, zone): &KeyType, value: &Label) -> Result<String> {
    let text = match (*type_name, value) {
        (_, Label::Null) => return Err(make_missing_id_error().into()),
        ("date", &Label::Int(days)) if *scale == 0 => format_timestamp(days * 86_400, 0, false),
        ("date" | "timestamp", &Label::Int(ticks)) => {
            format_timestamp(ticks, *scale, zone.is_some())
        }
        ("uuid", Label::Text(digits)) => {
            Some([0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &digits[range]).join("-"))
        }
        ("decimal", &Label::Int(unscaled)) => format_whole_decimal(unscaled.into(), *scale),
        ("decimal", Label::Text(digits)) => {
            u128::from_str_radix(digits, 16).ok().and_then(|bytes| {
                format_whole_decimal(i128::from_ne_bytes(bytes.to_be_bytes()), *scale)
            })
        }
        _ => None,
    };
    let problem = || format!("is a {type_name} that cannot be an id");
    text.ok_or_else(|| {
        ElementError::other(ErrorKind::Other, problem(), "cast it to a string").into()
    })
}

/// `ticks` is in units of `10^-scale` seconds since 1970.
fn format_timestamp(ticks: i64, scale: i32, has_zone: bool) -> Option<String> {
    let ticks_per_second = 10i64.pow(scale as u32);
    let nanoseconds = ticks.rem_euclid(ticks_per_second) * 10i64.pow(9 - scale as u32);
    let time = DateTime::from_timestamp(ticks.div_euclid(ticks_per_second), nanoseconds as u32)?;
    Some(format_time(time.naive_utc(), has_zone))
}

fn format_whole_decimal(unscaled: i128, scale: i32) -> Option<String> {
    let divisor = 10i128.checked_pow(scale.try_into().ok()?)?;
    (unscaled % divisor == 0).then(|| (unscaled / divisor).to_string())
}
