//! Element-wise conversion of stored numbers to codes, floats and indicators.
//!
//! ```text
//! for each value: out[i] = convert(value); update a branch-free validity flag
//! ```
//!
//! Cost: O(n), in one auto-vectorised pass.

use fearless_simd::Level;

use super::number::{DenseRange, Number};
use super::prefetch::{PREFETCH_DISTANCE_BYTES, prefetch};
use super::{Code, range_encode};

/// Writes each value's code to `out`. Returns whether any code is `NO_CODE`.
pub fn encode<T: Number, C: Code>(
    cpu: Level,
    values: &[T],
    dense_range: &DenseRange,
    out: &mut [C],
) -> bool {
    if range_encode::encode(cpu, values, dense_range, out) {
        return false;
    }
    let encoder = T::make_range_encoder::<C>(dense_range);
    vectorize!(cpu, {
        let mut min_code = C::MISSING;
        // 64-bit values are prefetched one chunk at a time; narrower values need no prefetch.
        let chunk_len = if size_of::<T>() == 8 { 256 } else { usize::MAX };
        for (out, values) in out.chunks_mut(chunk_len).zip(values.chunks(chunk_len)) {
            if values.len() == chunk_len {
                (0..32).for_each(|cache_line| {
                    prefetch::<true>(
                        values.as_ptr().addr() + PREFETCH_DISTANCE_BYTES + 64 * cache_line,
                    )
                });
            }
            for (code, &value) in out.iter_mut().zip(values) {
                *code = encoder(value);
                min_code = min_code.min(*code);
            }
        }
        min_code == C::NO_CODE
    })
}

/// Returns the minimum and maximum of the integer `values`, or `(i64::MAX, i64::MIN)` if there is
/// none.
pub fn find_bounds<T: Number>(cpu: Level, values: &[T]) -> (i64, i64) {
    vectorize!(cpu, {
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for value in values {
            low = low.min(value.to_integer().unwrap_or(i64::MAX));
            high = high.max(value.to_integer().unwrap_or(i64::MIN));
        }
        (low, high)
    })
}

pub fn convert_to_floats<T: Number>(cpu: Level, values: &[T], out: &mut [f64]) {
    vectorize!(
        cpu,
        (out.iter_mut().zip(values)).for_each(|(float, value)| *float = value.to_f64())
    );
}

/// Returns whether every absolute value is at most `limit`. NaN fails the check.
pub fn are_all_within(cpu: Level, values: &[f64], limit: f64) -> bool {
    vectorize!(cpu, {
        // Absolute values sort as their bit patterns do, with NaN last, so a value above `limit`
        // makes the subtraction borrow into the sign bit.
        let excess = |value: &f64| limit.to_bits().wrapping_sub(value.abs().to_bits());
        values.iter().fold(0, |bits, value| bits | excess(value)) >> 63 == 0
    })
}

/// Returns whether every value is finite and has a clear sign bit.
pub fn are_all_non_negative_finite(cpu: Level, values: &[f64]) -> bool {
    vectorize!(cpu, values.iter().fold(0, |max_bits, value| value.to_bits().max(max_bits)))
        <= f64::MAX.to_bits()
}

/// Writes 1 for each value that equals `positive`, else 0. Returns whether every value equals
/// `positive` or `negative`.
pub fn write_indicators<T: Number>(
    cpu: Level,
    values: &[T],
    [negative, positive]: [T; 2],
    out: &mut [u8],
) -> bool {
    (0..size_of_val(values).min(PREFETCH_DISTANCE_BYTES / 4) / 64).for_each(|cache_line| {
        prefetch::<true>(values.as_ptr().addr() + PREFETCH_DISTANCE_BYTES + 64 * cache_line)
    });
    vectorize!(cpu, {
        let mut has_invalid = 0;
        for (flag, &value) in out.iter_mut().zip(values) {
            *flag = (value == positive).into();
            has_invalid |= u8::from((value != positive) & (value != negative));
        }
        has_invalid == 0
    })
}

/// Writes 1 for each value that is at least its threshold, else 0. Returns whether any is NaN.
pub fn compare_at_least<T: Number, Bound: Number + PartialOrd>(
    cpu: Level,
    values: &[T],
    thresholds: &[Bound],
    convert: impl Fn(T) -> Bound,
    out: &mut [u8],
) -> bool {
    vectorize!(cpu, {
        let mut has_nan = 0;
        let mut compare = |out: &mut [u8], values: &[T], thresholds: &[Bound]| {
            for ((flag, &value), threshold) in out.iter_mut().zip(values).zip(thresholds) {
                *flag = u8::from(convert(value) >= *threshold);
                has_nan |= u8::from(convert(value).partial_cmp(&convert(value)).is_none());
            }
        };
        let ((out_chunks, out_remainder), remainder_start) =
            (out.as_chunks_mut::<64>(), values.len() / 64 * 64);
        let inputs = values.as_chunks::<64>().0.iter().zip(thresholds.as_chunks::<64>().0);
        for (out, (values, thresholds)) in out_chunks.iter_mut().zip(inputs) {
            (0..size_of::<T>()).for_each(|cache_line| {
                prefetch::<true>(values.as_ptr().addr() + PREFETCH_DISTANCE_BYTES + 64 * cache_line)
            });
            compare(out, values, thresholds);
        }
        compare(out_remainder, &values[remainder_start..], &thresholds[remainder_start..]);
        has_nan != 0
    })
}
