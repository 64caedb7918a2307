//! The stored number types, and `DenseRange`, which maps integers to codes by subtraction.

use bytemuck::{Pod, Zeroable};

use super::Code;
use crate::error::Result;
use crate::label::Label;

/// A range of integers that are encoded without a lookup: `low + i` has code `i + 1` for `i < len`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DenseRange {
    pub low: i64,
    pub len: u32,
    /// One value outside the range, such as an ignored label, and its code (0 if there is none).
    pub outlier: (i64, u32),
}

impl DenseRange {
    pub fn new(low: i64, len: u32) -> Self {
        let outlier = (0, 0);
        Self { low, len, outlier }
    }

    #[inline(always)]
    pub fn find_code(&self, value: i64) -> Option<u32> {
        let offset = value.wrapping_sub(self.low) as u64;
        (offset < u64::from(self.len)).then(|| offset as u32 + 1)
    }
}

pub trait Number: Pod + PartialEq {
    /// Returns a branch-free function from a value to its code: `NO_CODE` outside `dense_range`,
    /// and `MISSING` for NaN.
    fn make_range_encoder<C: Code>(dense_range: &DenseRange) -> impl Fn(Self) -> C;
    /// Returns the bit pattern that `range_encode` computes for `value`, or `None` if `value` is
    /// outside the range that it supports for this type.
    fn to_range_bits(_value: i64) -> Option<u64> {
        None
    }
    const IS_FLOAT: bool = false;
    /// Returns the value of this type that is nearest to `value`.
    fn from_f64(value: f64) -> Self;
    fn to_label(self) -> Result<Label>;
    fn to_f64(self) -> f64;
    /// Returns the value as an `i64`. Returns `None` for a non-integer, an integer above
    /// `i64::MAX`, or a float whose magnitude is at least 2^51.
    fn to_integer(self) -> Option<i64>;
    /// Same as `to_integer`, but also accepts integers above `i64::MAX`. Returns the bits, and
    /// whether the value is above `i64::MAX`.
    #[inline(always)]
    fn to_raw_bits(self) -> Option<(u64, bool)> {
        self.to_integer().map(|value| (value as u64, false))
    }
}

macro_rules! impl_integer {
    ($($type:ty: $unsigned:ty),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn make_range_encoder<C: Code>(dense_range: &DenseRange) -> impl Fn(Self) -> C {
                // Clamp the range to this type's bounds, so that the loop needs no wider type.
                let start = i128::from(dense_range.low);
                let low = start.max(Self::MIN.into());
                let high = (start + i128::from(dense_range.len) - 1).min(Self::MAX.into());
                let (outlier, outlier_code) = match Self::try_from(dense_range.outlier.0) {
                    Ok(outlier) => (outlier, C::truncate(dense_range.outlier.1.into())),
                    Err(_) => (0, C::NO_CODE),
                };
                let (low, span, first_code) = match low <= high {
                    true => (low as Self, high - low, C::truncate((low - start + 1) as u64)),
                    false => (outlier, 0, outlier_code),
                };
                #[inline(always)]
                move |value| {
                    let offset = value.wrapping_sub(low) as $unsigned;
                    let outside_code = if value == outlier { outlier_code } else { C::NO_CODE };
                    let inside_code = C::truncate(offset as u64).wrapping_add(first_code);
                    if offset <= span as $unsigned { inside_code } else { outside_code }
                }
            }
            fn to_range_bits(value: i64) -> Option<u64> {
                Self::try_from(value).ok().map(|value| value as u64)
            }
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_label(self) -> Result<Label> {
                Label::from_integer(self.into())
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn to_integer(self) -> Option<i64> {
                i64::try_from(i128::from(self)).ok()
            }
            #[inline(always)]
            fn to_raw_bits(self) -> Option<(u64, bool)> {
                Some((self as u64, self.to_integer().is_none()))
            }
        }
    )*};
}
impl_integer!(i8: u8, u8: u8, i16: u16, u16: u16, i32: u32, u32: u32, i64: u64, u64: u64);

/// Adding this constant to a float of magnitude below 2^51 rounds it to an integer, stored in the
/// low mantissa bits. Unlike a cast, the addition vectorises at every SIMD level.
pub const ROUNDING_BIAS: f64 = 1.5 * (1u64 << 52) as f64;

macro_rules! impl_float {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn make_range_encoder<C: Code>(dense_range: &DenseRange) -> impl Fn(Self) -> C {
                let encode_integer = i64::make_range_encoder::<C>(dense_range);
                #[inline(always)]
                move |value| {
                    let fallback_code = if value.is_nan() { C::MISSING } else { C::NO_CODE };
                    value.to_integer().map_or(fallback_code, &encode_integer)
                }
            }
            fn to_range_bits(value: i64) -> Option<u64> {
                let half_range = 1i64 << (Self::MANTISSA_DIGITS - 2);
                let is_in_range = (1 - half_range..half_range).contains(&value);
                is_in_range.then(|| ((3 * half_range + value) as Self).to_bits().into())
            }
            const IS_FLOAT: bool = true;
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_label(self) -> Result<Label> {
                Label::from_float(self.into())
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn to_integer(self) -> Option<i64> {
                let (value, shifted) = (self.to_f64(), self.to_f64() + ROUNDING_BIAS);
                let is_integer =
                    (shifted - ROUNDING_BIAS == value) & (value.abs() < (1u64 << 51) as f64);
                is_integer.then_some(shifted.to_bits().wrapping_sub(ROUNDING_BIAS.to_bits()) as i64)
            }
        }
    )*};
}
impl_float!(f32, f64);

/// A numpy bool, which may contain any byte. Every non-zero byte is true.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Flag(pub u8);

impl Flag {
    #[inline(always)]
    pub fn is_set(self) -> bool {
        self.0 != 0
    }
}

impl PartialEq for Flag {
    #[inline(always)]
    fn eq(&self, fallback_code: &Self) -> bool {
        self.is_set() == fallback_code.is_set()
    }
}

impl Number for Flag {
    #[inline(always)]
    fn make_range_encoder<C: Code>(dense_range: &DenseRange) -> impl Fn(Self) -> C {
        let [false_code, true_code] = [0, 1].map(u8::make_range_encoder::<C>(dense_range));
        #[inline(always)]
        move |flag| if flag.is_set() { true_code } else { false_code }
    }
    fn from_f64(value: f64) -> Self {
        Self(u8::from(value > 0.0))
    }
    fn to_label(self) -> Result<Label> {
        Ok(Label::Int(self.is_set().into()))
    }
    #[inline(always)]
    fn to_f64(self) -> f64 {
        u8::from(self.is_set()).into()
    }
    #[inline(always)]
    fn to_integer(self) -> Option<i64> {
        Some(self.is_set().into())
    }
}
