//! Block reads of numbers that are stored in any type and byte order, or decoded on demand.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, try_cast_slice};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::strided::{Axis, AxisTransform, Strided};
use crate::error::{ElementError, Error, ErrorKind, Result};
use crate::kernel::number::Flag;
use crate::memory::{self, Scratch};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberType {
    Bool,
    /// Bit-packed booleans, with the bit offset of the first one.
    Bits(usize),
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

impl NumberType {
    pub fn is_bool(self) -> bool {
        matches!(self, Self::Bool | Self::Bits(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Returns whether the type has values that `f64` cannot represent exactly.
    pub fn is_wide_integer(self) -> bool {
        matches!(self, Self::I64 | Self::U64)
    }
}

pub fn make_inexact_score_error() -> Error {
    ElementError::other(
        ErrorKind::Value,
        "is an integer past 2**53",
        "pass smaller numbers, for example by subtracting the minimum",
    )
    .into()
}

/// Numbers in a strided buffer. If `swapped`, their byte order is not the native one.
#[derive(Clone)]
pub struct StoredNumbers {
    pub number_type: NumberType,
    pub swapped: bool,
    pub items: Strided,
}

/// Numbers that are computed from other data when they are read, such as an argmax.
pub trait Decoder: Send + Sync {
    /// Returns the numbers in `range`, either as `number_type()` or as floats with NaN for a
    /// missing value.
    fn decode<'a>(&self, range: Range<usize>, out: &'a mut Scratch) -> Result<Slice<'a>>;
    fn number_type(&self) -> NumberType;
    /// Returns the cost of decoding one number, relative to reading one stored number.
    fn read_cost(&self) -> usize {
        1
    }
    fn contains_objects(&self) -> bool {
        false
    }
    /// `axes` and `apply_view` are the same as those of `Numbers`. Only a decoder that computes
    /// each number from one stored value implements them.
    fn axes(&self) -> &[Axis] {
        &[]
    }
    fn apply_view(&self, _: AxisTransform) -> Option<Arc<dyn Decoder>> {
        None
    }
}

#[derive(Clone)]
pub enum Numbers {
    Stored(StoredNumbers),
    Decoded(Arc<dyn Decoder>),
}

#[derive(Clone, Copy)]
pub enum Slice<'a> {
    Bool(&'a [Flag]),
    I8(&'a [i8]),
    U8(&'a [u8]),
    I16(&'a [i16]),
    U16(&'a [u16]),
    I32(&'a [i32]),
    U32(&'a [u32]),
    I64(&'a [i64]),
    U64(&'a [u64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// Evaluates `$body` with `$values` bound to the typed slice inside `$slice`.
macro_rules! with_slice {
    ($slice:expr, $values:ident => $body:expr) => {
        with_slice!($slice, $values => $body; Bool I8 U8 I16 U16 I32 U32 I64 U64 F32 F64)
    };
    ($slice:expr, $values:ident => $body:expr; $($variant:ident)*) => {
        match $slice {
            $($crate::column::Slice::$variant($values) => $body,)*
        }
    };
}
pub(crate) use with_slice;

impl Numbers {
    pub fn number_type(&self) -> NumberType {
        match self {
            Self::Stored(stored) => stored.number_type,
            Self::Decoded(decoder) => decoder.number_type(),
        }
    }

    pub fn read_cost(&self) -> usize {
        if let Self::Decoded(decoder) = self { decoder.read_cost() } else { 1 }
    }

    #[inline]
    pub fn read<'a>(&'a self, rows: Range<usize>, scratch: &'a mut Scratch) -> Result<Slice<'a>> {
        match self {
            Self::Stored(stored) => stored.read(rows, scratch),
            Self::Decoded(decoder) => decoder.decode(rows, scratch),
        }
    }

    /// Returns the underlying array, or `None` if the numbers are bit-packed or decoded.
    pub fn items(&self) -> Option<&Strided> {
        match self {
            Self::Stored(StoredNumbers { number_type: NumberType::Bits(_), .. })
            | Self::Decoded(_) => None,
            Self::Stored(stored) => Some(&stored.items),
        }
    }

    /// Returns `rows` without copying if they are contiguous, aligned, in native byte order and of
    /// a type that has a specialized kernel (`i32`, `i64` or `f64`).
    #[inline]
    pub fn read_in_place(&self, rows: Range<usize>) -> Option<Slice<'_>> {
        let Self::Stored(StoredNumbers { number_type, swapped: false, .. }) = self else {
            return None;
        };
        let bytes = self.items()?.get_contiguous_bytes(rows)?;
        match number_type {
            NumberType::I32 => try_cast_slice(bytes).map(Slice::I32).ok(),
            NumberType::I64 => try_cast_slice(bytes).map(Slice::I64).ok(),
            NumberType::F64 => try_cast_slice(bytes).map(Slice::F64).ok(),
            _ => None,
        }
    }

    pub fn axes(&self) -> &[Axis] {
        match self {
            Self::Stored(stored) => stored.items.axes(),
            Self::Decoded(decoder) => decoder.axes(),
        }
    }

    pub fn apply_view(&self, skip: usize, shape: &[usize], view: AxisTransform) -> Option<Self> {
        match self {
            Self::Stored(stored) => stored.apply_view(skip, shape, view).map(Self::Stored),
            Self::Decoded(decoder) => decoder.apply_view(view).map(Self::Decoded),
        }
    }
}

impl StoredNumbers {
    pub fn new(number_type: NumberType, items: Strided) -> Self {
        let swapped = false;
        Self { number_type, swapped, items }
    }

    fn unpack_bits(&self, bits: Range<usize>) -> Result<Self> {
        let bytes = memory::copy_slice(self.read_flags(bits, &mut Scratch::default())?)?;
        Ok(Self::new(NumberType::Bool, Strided::from_vec(bytes)))
    }

    /// Same as `Strided::apply_view`. Bits have no byte strides, so they are unpacked first.
    pub fn apply_view(&self, skip: usize, shape: &[usize], view: AxisTransform) -> Option<Self> {
        if let NumberType::Bits(_) = self.number_type {
            let bits = skip..skip + shape.iter().product::<usize>();
            return self.unpack_bits(bits).ok()?.apply_view(0, shape, view);
        }
        Some(Self { items: self.items.apply_view(skip, shape, view)?, ..*self })
    }

    pub fn read<'a>(&'a self, rows: Range<usize>, scratch: &'a mut Scratch) -> Result<Slice<'a>> {
        Ok(match self.number_type {
            NumberType::Bool | NumberType::Bits(_) => {
                Slice::Bool(bytemuck::cast_slice(self.read_flags(rows, scratch)?))
            }
            NumberType::I8 => Slice::I8(self.items.read(rows, scratch)?),
            NumberType::U8 => Slice::U8(self.items.read(rows, scratch)?),
            NumberType::I16 => {
                Slice::I16(self.read_native_endian(rows, scratch, u16::swap_bytes)?)
            }
            NumberType::U16 => {
                Slice::U16(self.read_native_endian(rows, scratch, u16::swap_bytes)?)
            }
            NumberType::I32 => {
                Slice::I32(self.read_native_endian(rows, scratch, u32::swap_bytes)?)
            }
            NumberType::U32 => {
                Slice::U32(self.read_native_endian(rows, scratch, u32::swap_bytes)?)
            }
            NumberType::I64 => {
                Slice::I64(self.read_native_endian(rows, scratch, u64::swap_bytes)?)
            }
            NumberType::U64 => {
                Slice::U64(self.read_native_endian(rows, scratch, u64::swap_bytes)?)
            }
            NumberType::F32 => {
                Slice::F32(self.read_native_endian(rows, scratch, u32::swap_bytes)?)
            }
            NumberType::F64 => {
                Slice::F64(self.read_native_endian(rows, scratch, u64::swap_bytes)?)
            }
            NumberType::F16 => Slice::F32(self.read_half_floats::<f16>(rows, scratch)?),
            NumberType::BF16 => Slice::F32(self.read_half_floats::<bf16>(rows, scratch)?),
        })
    }

    /// Returns the booleans in `rows` as one byte each: zero for false, nonzero for true.
    pub fn read_flags<'a>(
        &'a self,
        rows: Range<usize>,
        scratch: &'a mut Scratch,
    ) -> Result<&'a [u8]> {
        let NumberType::Bits(bit_offset) = self.number_type else {
            return self.items.read(rows, scratch);
        };
        let (first_bit, end_bit) = (bit_offset + rows.start, bit_offset + rows.end);
        let words = scratch.get_slice_mut::<u64>(end_bit.div_ceil(8) - first_bit / 8)?;
        // Copy the byte eight times and keep a different bit of each copy.
        let unpack_byte =
            |byte: u8| (u64::from_le_bytes([byte; 8]) & 0x8040_2010_0804_0201).to_le();
        self.items.gather(first_bit / 8, words, unpack_byte);
        Ok(&bytemuck::cast_slice(words)[first_bit % 8..][..rows.len()])
    }

    /// Returns `rows` in native byte order, applying `swap_bytes` if necessary.
    #[inline]
    fn read_native_endian<'a, Bits: Pod, T: Pod>(
        &'a self,
        rows: Range<usize>,
        scratch: &'a mut Scratch,
        swap_bytes: impl Fn(Bits) -> Bits,
    ) -> Result<&'a [T]> {
        if !self.swapped {
            return Ok(bytemuck::cast_slice::<Bits, T>(self.items.read(rows, scratch)?));
        }
        let items = scratch.get_slice_mut(rows.len())?;
        self.items.gather(rows.start, items, swap_bytes);
        Ok(bytemuck::cast_slice(items))
    }

    /// Returns `rows`, which are half-precision floats, converted to `f32`.
    fn read_half_floats<'a, T: Pod>(
        &self,
        rows: Range<usize>,
        scratch: &'a mut Scratch,
    ) -> Result<&'a [f32]>
    where
        [T]: HalfFloatSliceExt,
    {
        let (floats, mut gathered) = (scratch.get_slice_mut(rows.len())?, Scratch::default());
        self.read_native_endian::<u16, T>(rows, &mut gathered, u16::swap_bytes)?
            .convert_to_f32_slice(floats);
        Ok(floats)
    }
}
