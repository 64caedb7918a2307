//! The `Code` trait and its two widths, `u8` and `u32`.

use std::ops::{BitAnd, BitOr, BitXor, Not};

/// An integer that identifies a label within one count. `u8` is used while the codes fit, because
/// it is 4 times as fast as `u32`.
pub trait Code:
    bytemuck::Pod
    + Ord
    + Into<u32>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    /// In encoder output, a value that is not yet looked up. After the label policy is applied, "no
    /// class".
    const NO_CODE: Self;
    const MISSING: Self;
    fn truncate(code: u64) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
}

macro_rules! impl_code {
    ($($type:ty),*) => {$(
        impl Code for $type {
            const NO_CODE: Self = 0;
            const MISSING: Self = Self::MAX;
            #[inline(always)]
            fn truncate(code: u64) -> Self {
                code as Self
            }
            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                <$type>::wrapping_add(self, other)
            }
        }
    )*};
}
impl_code!(u8, u32);
