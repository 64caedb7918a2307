//! Offset (frame-of-reference) encoding of 32- and 64-bit numbers: the fast path for a block in
//! which every value already has a code.
//!
//! ```text
//! for each vector of values:
//!     offsets = bits(values) - bits(dense_range.low)
//!     codes = offsets + 1, or the outlier's code
//!     max_offsets = max(max_offsets, offsets)
//! return max_offsets < dense_range.len
//! ```
//!
//! Cost: O(n), limited by memory bandwidth. Most input is first read here, so the SIMD code is
//! explicit: the loop must be short and prefetch at an even rate to saturate the memory bus. Floats
//! are converted to integers by adding `ROUNDING_BIAS`.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, f32x16, f64x8, prelude::*, u32x16, u64x8};

use super::Code;
use super::number::{DenseRange, Number, ROUNDING_BIAS};
use super::prefetch::{PREFETCH_DISTANCE_BYTES, prefetch};

const GROUP_LEN: usize = 64;
const HALF_U32_RANGE: u64 = 1 << 31;

/// Returns the bit pattern of `dense_range.low` in type `T`, or `None` if the range is empty or `T`
/// cannot represent all of it.
pub(super) fn compute_first_bits<T: Number>(dense_range: &DenseRange) -> Option<u64> {
    T::to_range_bits(dense_range.low + i64::from(dense_range.len.checked_sub(1)?))?;
    T::to_range_bits(dense_range.low)
}

/// Encodes 16 values at a time, and records whether any value had no code.
pub(super) struct RangeEncoder<S: Simd> {
    simd: S,
    first_bits: u64,
    /// The outlier's offset from the start of the range, and its code.
    outlier: Option<(u32, u32)>,
    high_bits: u64x8<S>,
    max_offsets: u32x16<S>,
}

impl<S: Simd> RangeEncoder<S> {
    #[inline(always)]
    pub fn new(simd: S, first_bits: u64, outlier: Option<(u32, u32)>) -> Self {
        let (high_bits, max_offsets) = (u64x8::splat(simd, 0), u32x16::splat(simd, 0));
        Self { simd, first_bits, outlier, high_bits, max_offsets }
    }

    #[inline(always)]
    pub fn encode_vector<T: Number>(&mut self, values: &[T; 16]) -> u32x16<S> {
        let (simd, first_bits) = (self.simd, self.first_bits);
        let mut offsets = if size_of::<T>() == 8 {
            // Biased by 2^31, so that an outlier below the range also has no high bits set.
            let bias = if self.outlier.is_some() { HALF_U32_RANGE } else { 0 };
            let left = load_bits_64(simd, &values[..8]) - first_bits.wrapping_sub(bias);
            let right = load_bits_64(simd, &values[8..]) - first_bits.wrapping_sub(bias);
            self.high_bits |= left | right;
            left.narrow(right) ^ bias as u32
        } else {
            load_bits_32(simd, values) - first_bits as u32
        };
        let mut codes = offsets + 1;
        if let Some((distance, code)) = self.outlier {
            let is_outlier = offsets.simd_eq(distance);
            codes = is_outlier.select(u32x16::splat(simd, code), codes);
            offsets = is_outlier.select(u32x16::splat(simd, 0), offsets);
        }
        self.max_offsets = self.max_offsets.max(offsets);
        codes
    }

    /// Returns whether every value encoded so far was the outlier or had an offset below `len`.
    #[inline(always)]
    pub fn are_all_within(&self, len: u32) -> bool {
        self.high_bits.simd_lt(2 * HALF_U32_RANGE).all_true()
            && self.max_offsets.simd_lt(len).all_true()
    }
}

/// Writes each value's code to `out` and returns `true`. Returns `false`, leaving `out`
/// unspecified, if a value has no code or the input is not supported.
pub fn encode<T: Number, C: Code>(
    cpu: Level,
    values: &[T],
    dense_range: &DenseRange,
    out: &mut [C],
) -> bool {
    let is_supported = size_of::<T>() >= 4 && values.len() >= GROUP_LEN;
    let Some(first_bits) = compute_first_bits::<T>(dense_range).filter(|_| is_supported) else {
        return false;
    };
    let DenseRange { low, len, outlier: (outlier, outlier_code) } = *dense_range;
    let distance = outlier.checked_sub(low).and_then(|distance| i32::try_from(distance).ok());
    match distance.filter(|_| outlier_code != 0 && T::to_range_bits(outlier).is_some()) {
        None => {
            dispatch!(cpu, simd => encode_simd(
                RangeEncoder::new(simd, first_bits, None), values, len, out
            ))
        }
        Some(distance) => {
            let outlier = (distance as u32, outlier_code);
            dispatch!(cpu, simd => encode_simd(
                RangeEncoder::new(simd, first_bits, Some(outlier)), values, len, out
            ))
        }
    }
}

#[inline(always)]
fn encode_simd<S: Simd, T: Number, C: Code>(
    mut encoder: RangeEncoder<S>,
    values: &[T],
    len: u32,
    out: &mut [C],
) -> bool {
    // The last group overlaps the previous one to stay in bounds, and rewrites some codes.
    for start in
        (0..values.len()).step_by(GROUP_LEN).map(|start| start.min(values.len() - GROUP_LEN))
    {
        let (values, out) = (&values[start..start + GROUP_LEN], &mut out[start..start + GROUP_LEN]);
        (0..size_of::<T>()).for_each(|cache_line| {
            prefetch::<true>(values.as_ptr().addr() + PREFETCH_DISTANCE_BYTES + 64 * cache_line)
        });
        let mut quarters = [u32x16::splat(encoder.simd, 0); 4];
        for (quarter, values) in quarters.iter_mut().zip(values.as_chunks().0) {
            *quarter = encoder.encode_vector(values);
        }
        let [a, b, c, d] = quarters;
        if size_of::<C>() == 1 {
            let (left, right) = (a.saturating_narrow(b), c.saturating_narrow(d));
            left.saturating_narrow(right).store_slice(cast_slice_mut(out));
        } else {
            for (quarter, out) in quarters.into_iter().zip(out.as_chunks_mut::<16>().0) {
                quarter.store_slice(cast_slice_mut(out));
            }
        }
        // Exit early: a block that needs the general loop usually fails in its first group.
        if start == 0 && !encoder.are_all_within(len) {
            return false;
        }
    }
    encoder.are_all_within(len)
}

/// Loads the bits of eight 64-bit values. A non-integer float gets bits outside every range.
#[inline(always)]
fn load_bits_64<S: Simd, T: Number>(simd: S, values: &[T]) -> u64x8<S> {
    if !T::IS_FLOAT {
        return u64x8::from_slice(simd, cast_slice(values));
    }
    let floats = f64x8::from_slice(simd, cast_slice(values));
    let shifted = floats + ROUNDING_BIAS;
    (shifted - ROUNDING_BIAS).simd_eq(floats).select(shifted, f64x8::splat(simd, 0.0)).to_bits()
}

/// Same as `load_bits_64`, for sixteen 32-bit or 8-bit values.
#[inline(always)]
fn load_bits_32<S: Simd, T: Number>(simd: S, values: &[T]) -> u32x16<S> {
    if size_of::<T>() == 1 {
        return u32x16::from_fn(simd, |lane| cast_slice::<T, u8>(values)[lane].into());
    } else if !T::IS_FLOAT {
        return u32x16::from_slice(simd, cast_slice(values));
    }
    let (floats, rounder) = (f32x16::from_slice(simd, cast_slice(values)), (3 << 22) as f32);
    let shifted = floats + rounder;
    (shifted - rounder).simd_eq(floats).select(shifted, f32x16::splat(simd, 0.0)).to_bits()
}
