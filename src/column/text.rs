//! String storage formats: NumPy's fixed-width strings, and Arrow's offset and view layouts.

use bytemuck::pod_read_unaligned;

use super::strided::Strided;
use crate::error::{ElementError, Result};
use crate::label::Label;

/// The encoding of fixed-width items.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Utf8,
    Ucs4 {
        swapped: bool,
    },
    /// Arbitrary bytes, such as a UUID. The label is their hexadecimal representation.
    Raw,
}

#[derive(Clone)]
pub enum Text {
    /// Fixed-width items, padded with trailing zeros.
    Padded { items: Strided, encoding: Encoding },
    /// String `i` is `data[offsets[i]..offsets[i + 1]]`. An offset has 8 bytes if `is_large`, and 4
    /// otherwise.
    Offsets { offsets: Strided, is_large: bool, data: Strided },
    /// Arrow string views. The first buffer has 16 bytes per row, which contain either an inline
    /// string of at most 12 bytes or a reference into a later buffer.
    Views(std::sync::Arc<[Strided]>),
}

/// A stored string: the first `len` bytes of `bytes_from_start`. A reader may load bytes past
/// `len`. In a corrupt array, `len` can exceed `bytes_from_start.len()`.
#[derive(Clone, Copy)]
pub struct StoredStr<'a> {
    pub bytes_from_start: &'a [u8],
    pub len: usize,
}

impl<'a> StoredStr<'a> {
    #[inline(always)]
    fn from_buffer(buffer: &'a [u8], start: usize, len: usize) -> Self {
        Self { bytes_from_start: buffer.get(start..).unwrap_or_default(), len }
    }

    #[inline(always)]
    pub fn bytes(self) -> Result<&'a [u8]> {
        self.bytes_from_start.get(..self.len).ok_or_else(|| ElementError::Corrupt.into())
    }
}

/// An operation on a chunk's strings, monomorphized for each storage format.
pub trait StrVisitor {
    type Output;
    fn visit_strings<'a>(self, get_string: impl Fn(usize) -> StoredStr<'a>) -> Self::Output;
}

impl Text {
    pub fn visit<S: StrVisitor>(&self, visitor: S) -> S::Output {
        match self {
            Self::Padded { items, .. } => visitor.visit_strings(
                #[inline(always)]
                |row| StoredStr::from_buffer(items.item(row), 0, items.item_size()),
            ),
            Self::Offsets { offsets, is_large: false, data } => visitor.visit_strings(
                make_offset_reader(offsets.bytes(), data.bytes(), u32::from_ne_bytes),
            ),
            Self::Offsets { offsets, is_large: true, data } => visitor.visit_strings(
                make_offset_reader(offsets.bytes(), data.bytes(), u64::from_ne_bytes),
            ),
            Self::Views(buffers) => {
                let buffers: Vec<_> = buffers.iter().map(Strided::bytes).collect();
                let views = buffers[0].as_chunks::<16>().0;
                visitor.visit_strings(
                    #[inline(always)]
                    |row| {
                        let [len, _, buffer_index, offset] =
                            pod_read_unaligned::<[u32; 4]>(&views[row]).map(|field| field as usize);
                        // Inline and referenced strings alternate at random, so a branch would be
                        // mispredicted.
                        let select = |inline, referenced| {
                            std::hint::select_unpredictable(len <= 12, inline, referenced)
                        };
                        let buffer =
                            buffers.get(select(0, buffer_index + 1)).copied().unwrap_or_default();
                        StoredStr::from_buffer(buffer, select(16 * row + 4, offset), len)
                    },
                )
            }
        }
    }

    /// Decodes `bytes`, a string in this column's encoding, to a label.
    pub fn decode(&self, bytes: &[u8]) -> Result<Label> {
        let Self::Padded { encoding, .. } = self else {
            return Label::from_utf8(bytes);
        };
        let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let swapped = match *encoding {
            Encoding::Utf8 => return Label::from_utf8(&bytes[..len]),
            Encoding::Raw => {
                return Label::from_text(
                    &bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
                );
            }
            Encoding::Ucs4 { swapped } => swapped,
        };
        let mut text = String::new();
        for &code_point in &bytes.as_chunks::<4>().0[..len.div_ceil(4)] {
            let code_point = u32::from_ne_bytes(code_point);
            let code_point = if swapped { code_point.swap_bytes() } else { code_point };
            text.try_reserve(4)?;
            text.push(char::from_u32(code_point).ok_or(ElementError::NotText)?);
        }
        Label::from_text(&text)
    }

    pub fn read_label(&self, row: usize) -> Result<Label> {
        struct LabelReader<'t>(&'t Text, usize);
        impl StrVisitor for LabelReader<'_> {
            type Output = Result<Label>;
            fn visit_strings<'a>(
                self,
                get_string: impl Fn(usize) -> StoredStr<'a>,
            ) -> Result<Label> {
                self.0.decode(get_string(self.1).bytes()?)
            }
        }
        self.visit(LabelReader(self, row))
    }
}

/// Returns a function from a row to its string, for offsets of `N` bytes.
#[inline(always)]
fn make_offset_reader<'a, const N: usize, T: Into<u64>>(
    offsets: &'a [u8],
    data: &'a [u8],
    parse: impl Fn([u8; N]) -> T,
) -> impl Fn(usize) -> StoredStr<'a> {
    let offsets = offsets.as_chunks::<N>().0;
    #[inline(always)]
    move |row| {
        let (end, start) = (parse(offsets[row + 1]).into(), parse(offsets[row]).into());
        StoredStr::from_buffer(data, start as usize, end.wrapping_sub(start) as usize)
    }
}
