//! Validation of indicator matrix values, and their conversion to bytes of 0 and 1.

use crate::column::{Column, Rounding, with_slice};
use crate::encode::{LabelPolicy, Missing};
use crate::error::{ElementError, ErrorKind, Result};
use crate::kernel::number::Number;
use crate::kernel::{convert, get_level};
use crate::label::Label;
use crate::memory::Scratch;

/// Flag bits that are added to a label's code if its indicator is missing or ignored in a row.
pub const MISSING: u32 = 1 << 31;
pub const IGNORED: u32 = 1 << 30;

/// Writes one byte per value of `column` from `start`: 0, 1, or the top byte of `MISSING` or
/// `IGNORED`. Returns `false` if the fast path ran, in which case all bytes are 0 or 1.
pub fn read_flags(
    column: &Column,
    [absent, present]: [f64; 2],
    policy: &LabelPolicy,
    start: usize,
    scratch: &mut Scratch,
    out: &mut [u8],
) -> Result<bool> {
    fn try_convert<T: Number>(values: &[T], indicator_values: [f64; 2], out: &mut [u8]) -> bool {
        let typed_values = indicator_values.map(T::from_f64);
        typed_values.map(T::to_f64) == indicator_values
            && convert::write_indicators(get_level(), values, typed_values, out)
    }
    let is_ignored = |value| {
        !policy.ignore.is_empty()
            && Label::from_float(value).is_ok_and(|label| policy.ignores(&label))
    };
    let (range, neither_is_ignored) =
        (start..start + out.len(), !is_ignored(absent) && !is_ignored(present));
    if neither_is_ignored
        && with_slice!(
            column.read_numbers(range.clone(), Rounding::Nearest, scratch)?,
            values => try_convert(values, [absent, present], out)
        )
    {
        return Ok(false);
    }
    for (index, (flag, &value)) in
        out.iter_mut().zip(column.read_floats(range, Rounding::Nearest, scratch)?).enumerate()
    {
        *flag = match value {
            _ if neither_is_ignored && (value == present || value == absent) => {
                u8::from(value == present)
            }
            _ if is_ignored(value) => (IGNORED >> 24) as u8,
            _ if value == present || value == absent => u8::from(value == present),
            _ if value.is_nan() && policy.missing != Missing::Raise => (MISSING >> 24) as u8,
            _ => {
                return Err(column.make_element_error(
                    start + index,
                    make_invalid_indicator_error(value, [absent, present]),
                ));
            }
        };
    }
    Ok(true)
}

fn make_invalid_indicator_error(value: f64, [absent, present]: [f64; 2]) -> ElementError {
    let (requirement, remedy) = match value {
        _ if value.is_nan() => return ElementError::Missing,
        _ if value.fract() != 0.0 => (
            "holds only whole numbers".into(),
            "wrap scores in fbeta.at_least(scores, threshold), or in fbeta.argmax for one class a \
             row"
            .into(),
        ),
        0.0.. if value != 0.0 => (
            format!("has one positive value and {present} is also there"),
            format!(
                "pass multilabel=False for a mask, fbeta.label_sets for rows of label ids, or \
             ignore={value} to skip such entries"
            ),
        ),
        _ => (
            format!("has either 0 or -1 where a label is absent, and this one has {absent}"),
            format!(
                "pass ignore={} to skip such entries",
                if value == 0.0 { absent } else { value }
            ),
        ),
    };
    ElementError::other(
        ErrorKind::Indicator,
        format!("is {value}, but a multilabel matrix {requirement}"),
        remedy,
    )
}
