//! Views of the buffers of an imported Arrow array, following the Arrow columnar format.
#![allow(unsafe_code)]

use arrow_data::ffi::FFI_ArrowArray as Array;

use crate::column::{NumberType, Owner, StoredNumbers, Strided, Text, Validity};
use crate::error::{Error, Result};
use crate::memory::{self, Scratch};

/// The index of each buffer of an array. The second has the values, offsets or string views.
const VALIDITY_BUFFER: usize = 0;
const ITEM_BUFFER: usize = 1;
/// The bytes of strings, or the sizes of a list view array.
const DATA_BUFFER: usize = 2;
const STRING_VIEW_BYTES: usize = 16;
const VALIDITY_BLOCK_ROWS: usize = 1 << 14;

/// The range `start..start + len` of an array's items. `start` includes the array's offset.
#[derive(Clone, Copy)]
pub struct ArraySlice<'a> {
    owner: &'a Owner,
    pub array: &'a Array,
    pub start: usize,
    pub len: usize,
}

pub fn make_corrupt_array_error() -> Error {
    Error::invalid(
        "an Arrow array lacks a buffer or a child, or a range exceeds its length",
        "it is corrupt",
    )
}

/// Reads an offset or size of 2, 4 or 8 bytes. A negative value is clamped to 0.
pub fn read_offset(bytes: &[u8]) -> usize {
    match *bytes {
        [a, b] => i16::from_ne_bytes([a, b]).max(0) as usize,
        [a, b, c, d] => i32::from_ne_bytes([a, b, c, d]).max(0) as usize,
        _ => bytemuck::pod_read_unaligned::<i64>(bytes).max(0) as usize,
    }
}

impl<'a> ArraySlice<'a> {
    /// Returns the slice of all of `array`, which must live as long as `owner`.
    pub fn from_array(owner: &'a Owner, array: &'a Array) -> Self {
        Self { owner, array, start: array.offset(), len: array.len() }
    }

    pub fn view_dictionary(self) -> Result<Self> {
        Ok(Self::from_array(
            self.owner,
            self.array.dictionary().ok_or_else(make_corrupt_array_error)?,
        ))
    }

    pub fn view_child(self, index: usize) -> Result<Self> {
        (index < self.array.num_children())
            .then(|| Self::from_array(self.owner, self.array.child(index)))
            .ok_or_else(make_corrupt_array_error)
    }

    pub fn slice(self, offset: usize, len: usize) -> Result<Self> {
        (offset.saturating_add(len) <= self.len)
            .then_some(Self { start: self.start + offset, len, ..self })
            .ok_or_else(make_corrupt_array_error)
    }

    /// Views `item_count` items of `item_size` bytes in a buffer, starting at `first_item`.
    fn view_buffer(
        self,
        buffer_index: usize,
        item_size: usize,
        first_item: usize,
        item_count: usize,
    ) -> Result<Strided> {
        let pointer = if buffer_index < self.array.num_buffers() {
            self.array.buffer(buffer_index)
        } else {
            std::ptr::null()
        };
        let pointer = if item_size * item_count == 0 {
            std::ptr::dangling()
        } else if pointer.is_null() {
            return Err(make_corrupt_array_error());
        } else {
            pointer.wrapping_add(first_item * item_size)
        };
        // SAFETY: each caller requests only items that the Arrow format guarantees the buffer has.
        Ok(unsafe { Strided::from_packed(self.owner.clone(), pointer, item_size, item_count) })
    }

    pub fn view_items(self, item_size: usize) -> Result<Strided> {
        self.view_buffer(ITEM_BUFFER, item_size, self.start, self.len)
    }

    /// Views the sizes of a list view array, each an integer of `item_size` bytes.
    pub fn view_sizes(self, item_size: usize) -> Result<Strided> {
        self.view_buffer(DATA_BUFFER, item_size, self.start, self.len)
    }

    /// Views a bitmap. Its type stores the bit offset of the first item.
    pub fn view_bits(self, buffer_index: usize) -> Result<StoredNumbers> {
        Ok(StoredNumbers::new(
            NumberType::Bits(self.start),
            self.view_buffer(buffer_index, 1, 0, (self.start + self.len).div_ceil(8))?,
        ))
    }

    /// Views the `len + 1` offsets of a list or string array.
    pub fn view_offsets(self, item_size: usize) -> Result<Strided> {
        self.view_buffer(ITEM_BUFFER, item_size, self.start, self.len + 1)
    }

    /// Returns the validity bitmap, or `None` if no item is null. The bitmap is scanned because the
    /// array's null count may be unknown, or may include items outside this slice.
    pub fn view_validity(self) -> Result<Option<Validity>> {
        if self.array.null_count_opt() == Some(0)
            || self.array.num_buffers() == 0
            || self.array.buffer(VALIDITY_BUFFER).is_null()
        {
            return Ok(None);
        }
        let (flags, mut scratch) = (self.view_bits(VALIDITY_BUFFER)?, Scratch::default());
        for block in crate::threads::split_into_blocks(0..self.len, VALIDITY_BLOCK_ROWS) {
            if flags.read_flags(block, &mut scratch)?.contains(&0) {
                return Ok(Some(Validity { flags, marks_present: true }));
            }
        }
        Ok(None)
    }

    pub fn view_text(self, offset_size: usize) -> Result<Text> {
        let offsets = self.view_offsets(offset_size)?;
        let data = self.view_buffer(DATA_BUFFER, 1, 0, read_offset(offsets.item(self.len)))?;
        Ok(Text::Offsets { offsets, is_large: offset_size == 8, data })
    }

    pub fn view_string_views(self) -> Result<Text> {
        // Buffer order: validity, views, the data buffers, then the sizes of the data buffers.
        let data_buffer_count = self.array.num_buffers().saturating_sub(3);
        let sizes = self.view_buffer(
            DATA_BUFFER + data_buffer_count,
            size_of::<i64>(),
            0,
            data_buffer_count,
        )?;
        let data = (0..data_buffer_count).map(|index| {
            self.view_buffer(DATA_BUFFER + index, 1, 0, read_offset(sizes.item(index)))
        });
        Ok(Text::Views(
            memory::try_collect([self.view_items(STRING_VIEW_BYTES)].into_iter().chain(data))?
                .into(),
        ))
    }
}
