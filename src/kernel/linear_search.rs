//! Vectorised linear search among a few labels.
//!
//! ```text
//! for each group of values, for each label:
//!     codes = select(values == label, label index + 1, codes)
//! ```
//!
//! Cost: one comparison per vector and label, with no data-dependent branch.

use fearless_simd::Level;

use super::number::Number;
use super::{Code, search};

pub const MAX_SEARCHED_LABELS: usize = 16;

/// An integer type in which values and labels are compared.
trait Key: Copy + PartialEq + From<u8> + Into<i64> {}

impl Key for i32 {}
impl Key for i64 {}

/// Writes each value's 1-based index in `labels` to `out`, or `NO_CODE` if it is absent. Returns
/// whether any value is absent. `labels` must not contain `i64::MIN`.
pub fn find<T: Number, C: Code>(cpu: Level, values: &[T], labels: &[i64], out: &mut [C]) -> bool {
    // 32-bit keys are twice as fast as 64-bit keys.
    if labels.iter().all(|label| label.unsigned_abs() <= i32::MAX as u64) {
        let narrow = |value: i64| i32::try_from(value).unwrap_or(i32::MIN);
        find_codes_with_key_type::<_, _, _, 64>(cpu, values, labels, narrow, out);
    } else {
        find_codes_with_key_type::<_, _, _, 32>(cpu, values, labels, |value| value, out);
    }
    search::contains(cpu, out, C::NO_CODE)
}

#[inline(always)]
fn find_codes_with_key_type<T: Number, C: Code, K: Key, const GROUP_LEN: usize>(
    cpu: Level,
    values: &[T],
    labels: &[i64],
    to_key: impl Fn(i64) -> K + Copy,
    out: &mut [C],
) {
    let mut entries = [[K::from(0); 2]; MAX_SEARCHED_LABELS];
    for ((entry, &label), label_code) in entries.iter_mut().zip(labels).zip(1..) {
        *entry = [to_key(label), K::from(label_code)];
    }
    let labels = &entries[..labels.len()];
    let (groups, remainder) = values.as_chunks::<GROUP_LEN>();
    let (out_groups, out_remainder) = out.as_chunks_mut::<GROUP_LEN>();
    vectorize!(cpu, {
        for (values, out) in groups.iter().zip(out_groups) {
            find_group(values, labels, to_key, out);
        }
        for (&value, out) in remainder.iter().zip(out_remainder) {
            find_group(&[value], labels, to_key, std::array::from_mut(out));
        }
    });
}

#[inline(always)]
fn find_group<T: Number, C: Code, K: Key, const N: usize>(
    values: &[T; N],
    labels: &[[K; 2]],
    to_key: impl Fn(i64) -> K,
    out: &mut [C; N],
) {
    let (mut keys, mut match_codes) = ([K::from(0); N], [K::from(0); N]);
    for (value_key, value) in keys.iter_mut().zip(values) {
        *value_key = to_key(value.to_integer().unwrap_or(i64::MIN));
    }
    for &[label, label_code] in labels {
        for (match_code, &value) in match_codes.iter_mut().zip(&keys) {
            *match_code = if value == label { label_code } else { *match_code };
        }
    }
    for (code, label_code) in out.iter_mut().zip(match_codes) {
        *code = C::truncate(label_code.into() as u64);
    }
}
