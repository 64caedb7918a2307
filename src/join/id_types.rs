//! Typing ids that are text, so that `100000.0` matches `100000` and a time matches in any notation.
//!
//! An id column is numbers, or times, only if all its values in all tables are. Otherwise `1.0` and
//! `NA` are ordinary strings.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::column::arrow::KeyType;
use crate::error::{ElementError, ErrorKind, Result};
use crate::label::Label;
use crate::scan::{Token, parse_identifier};

/// The kinds of value in one id column.
#[derive(Clone, Copy, Default)]
pub struct IdKinds {
    pub has_number: bool,
    has_time: bool,
    has_text: bool,
    /// Whether `normalize_id` changes or rejects some value.
    has_uncommon_form: bool,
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

    pub fn merge(self, other: Self) -> Self {
        Self {
            has_number: self.has_number | other.has_number,
            has_time: self.has_time | other.has_time,
            has_text: self.has_text | other.has_text,
            has_uncommon_form: self.has_uncommon_form | other.has_uncommon_form,
        }
    }

    /// Returns whether the column is text, whatever its other values are.
    pub fn is_text(self) -> bool {
        self.has_text || (self.has_number && self.has_time)
    }

    pub fn needs_normalization(self) -> bool {
        self.has_uncommon_form && !self.is_text() && (self.has_number || self.has_time)
    }
}

fn parse_id(text: &str) -> ParsedId {
    match parse_identifier(text) {
        Token::Missing => ParsedId::Missing,
        Token::Integer(value) => ParsedId::Number(value.to_string()),
        _ => normalize_time(text).map_or(ParsedId::Text, ParsedId::Time),
    }
}

/// Returns the normal form of the id `text`, in a column of numbers or of times.
pub fn normalize_id(text: &str) -> Result<String> {
    match parse_id(text) {
        ParsedId::Number(normal_form) | ParsedId::Time(normal_form) => Ok(normal_form),
        ParsedId::Missing | ParsedId::Text => Err(make_missing_id_error().into()),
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
