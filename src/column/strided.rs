//! Strided array view: fixed-size items in externally owned memory, with arbitrary byte strides.
//!
//! Inner axes that one stride covers are coalesced into a single axis. One pass over that axis is
//! called a run.
//!
//! ```text
//! run_index, index_in_run = divmod(index, inner_axis.len)
//! address = start + index_in_run * inner_axis.stride
//! for axis in outer_axes:
//!     address += (run_index % axis.len) * axis.stride
//!     run_index /= axis.len
//! ```
//!
//! Cost: O(outer axes) per run, then O(1) per item.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use crate::error::Result;
use crate::memory::Scratch;

/// A reference that keeps the viewed memory alive.
pub type Owner = Arc<dyn Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub len: usize,
    /// In bytes. It may be zero or negative, and need not be a multiple of the item size.
    pub stride: isize,
}

/// Maps the axes of an array to a byte offset and new axes over the same memory.
pub type AxisTransform<'a> = &'a dyn Fn(&[Axis]) -> (isize, Vec<Axis>);

/// An n-dimensional array, read as one sequence in row-major order.
///
/// The owner may write to the memory during a read. That is formally a data race, accepted here as
/// it is in NumPy: every bit pattern is a valid item, and no reader uses a value that it has read
/// as an unchecked index.
#[derive(Clone)]
pub struct Strided {
    owner: Owner,
    start: *const u8,
    item_size: usize,
    len: usize,
    /// The innermost axes, coalesced as far as a single stride covers them.
    inner_axis: Axis,
    /// The remaining axes, innermost first.
    outer_axes: Vec<Axis>,
    /// The axes passed to `new`, or empty if there are fewer than two.
    axes: Vec<Axis>,
}

// SAFETY: the memory is only read, and lives as long as its owner.
unsafe impl Send for Strided {}
// SAFETY: as above.
unsafe impl Sync for Strided {}

impl Strided {
    /// # Safety
    /// Each item that `axes` address from `start` must be `item_size` readable bytes while
    /// `owner` lives.
    pub unsafe fn new(owner: Owner, start: *const u8, item_size: usize, axes: &[Axis]) -> Self {
        let mut inner_axis = Axis { len: 1, stride: item_size as isize };
        let mut outer_axes = Vec::new();
        for &axis in axes.iter().rev().filter(|axis| axis.len != 1) {
            if inner_axis.len == 1 {
                inner_axis = axis;
            } else if outer_axes.is_empty()
                && axis.stride == inner_axis.stride.wrapping_mul(inner_axis.len as isize)
            {
                inner_axis.len *= axis.len;
            } else {
                outer_axes.push(axis);
            }
        }
        let len = axes.iter().map(|axis| axis.len).product();
        let axes = if axes.len() > 1 { axes.to_vec() } else { Vec::new() };
        Self { owner, start, item_size, len, inner_axis, outer_axes, axes }
    }

    /// # Safety
    /// Same as `new`, with `len` contiguous items.
    pub unsafe fn from_packed(
        owner: Owner,
        start: *const u8,
        item_size: usize,
        len: usize,
    ) -> Self {
        // SAFETY: the caller guarantees the precondition of `new`.
        unsafe { Self::new(owner, start, item_size, &[Axis { len, stride: item_size as isize }]) }
    }

    pub fn from_vec<T: Pod + Send + Sync>(items: Vec<T>) -> Self {
        let (start, len) = (items.as_ptr().cast(), items.len());
        // SAFETY: the vector is the owner, and is immutable once it is in the `Arc`.
        unsafe { Self::from_packed(Arc::new(items), start, size_of::<T>(), len) }
    }

    /// Views `len` items of `item_size` bytes at the start of `bytes`, if it is long enough.
    #[cfg(feature = "scan")]
    pub fn from_bytes(bytes: bytes::Bytes, item_size: usize, len: usize) -> Option<Self> {
        let start = bytes.get(..len.checked_mul(item_size)?)?.as_ptr();
        // SAFETY: the range was just checked, and `Bytes` is immutable and keeps its address.
        Some(unsafe { Self::from_packed(Arc::new(bytes), start, item_size, len) })
    }

    pub fn item_size(&self) -> usize {
        self.item_size
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// Applies `view` to the array of dimensions `shape` that starts at item `skip`. Returns `None`
    /// if the result would address memory outside that array.
    pub fn apply_view(&self, skip: usize, shape: &[usize], view: AxisTransform) -> Option<Self> {
        let mut axes = self.axes.clone();
        if skip > 0 || !axes.iter().map(|axis| axis.len).eq(shape.iter().copied()) {
            (self.outer_axes.is_empty() && skip + shape.iter().product::<usize>() <= self.len)
                .then_some(())?;
            let compute_stride = |axis: usize| {
                self.inner_axis.stride * shape[axis + 1..].iter().product::<usize>() as isize
            };
            axes = (0..shape.len())
                .map(|axis| Axis { len: shape[axis], stride: compute_stride(axis) })
                .collect();
        }
        let (offset, view_axes) = view(&axes);
        let compute_bounds = |axes: &[Axis], base_offset: isize| {
            let spans = axes.iter().map(|axis| axis.len.saturating_sub(1) as isize * axis.stride);
            spans.fold((base_offset, base_offset), |(low, high), span| {
                (low + span.min(0), high + span.max(0))
            })
        };
        let ((low, high), (min_offset, max_offset)) =
            (compute_bounds(&view_axes, offset), compute_bounds(&axes, 0));
        let start = self.locate(skip).0.wrapping_offset(offset);
        // SAFETY: the new items are between valid items, so they are in the same allocation.
        (min_offset <= low && high <= max_offset)
            .then(|| unsafe { Self::new(self.owner.clone(), start, self.item_size, &view_axes) })
    }

    /// Returns the address of item `index`, and the number of items from it to the end of its run.
    #[inline(always)]
    fn locate(&self, index: usize) -> (*const u8, usize) {
        let (mut run_index, mut index_in_run, mut offset) = (0, index, 0isize);
        if !self.outer_axes.is_empty() {
            (run_index, index_in_run) = (index / self.inner_axis.len, index % self.inner_axis.len);
        }
        for axis in &self.outer_axes {
            offset += (run_index % axis.len) as isize * axis.stride;
            run_index /= axis.len;
        }
        offset += index_in_run as isize * self.inner_axis.stride;
        (self.start.wrapping_offset(offset), self.inner_axis.len - index_in_run)
    }

    /// Returns the address of item `index` and its stride in bytes, for prefetching.
    pub fn locate_address(&self, index: usize) -> Option<(usize, isize)> {
        (index < self.len).then(|| (self.locate(index).0.addr(), self.inner_axis.stride))
    }

    #[inline(always)]
    pub fn item(&self, index: usize) -> &[u8] {
        assert!(index < self.len);
        // SAFETY: `index < self.len`, so the precondition of `new` covers the item.
        unsafe { std::slice::from_raw_parts(self.locate(index).0, self.item_size) }
    }

    /// Returns the bytes of all items, or an empty slice if they are not contiguous.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        self.get_contiguous_bytes(0..self.len).unwrap_or_default()
    }

    /// Returns the bytes of `rows` without copying, or `None` if they are not contiguous.
    #[inline]
    pub fn get_contiguous_bytes(&self, rows: Range<usize>) -> Option<&[u8]> {
        if rows.is_empty() {
            return Some(&[]);
        }
        assert!(rows.end <= self.len);
        let (first, run_len) = self.locate(rows.start);
        (self.inner_axis.stride == self.item_size as isize && rows.len() <= run_len)
            // SAFETY: the items are in bounds and contiguous.
            .then(|| unsafe { std::slice::from_raw_parts(first, rows.len() * self.item_size) })
    }

    /// Returns `rows` in place if they are contiguous and aligned, and otherwise copies them into
    /// `scratch`.
    #[inline]
    pub fn read<'a, T: Pod>(
        &'a self,
        rows: Range<usize>,
        scratch: &'a mut Scratch,
    ) -> Result<&'a [T]> {
        if let Some(Ok(items)) =
            self.get_contiguous_bytes(rows.clone()).map(bytemuck::try_cast_slice)
        {
            return Ok(items);
        }
        let items = scratch.get_slice_mut(rows.len())?;
        self.gather(rows.start, items, |item: T| item);
        Ok(items)
    }

    /// Fills `out` with `convert(item)` for the items from `index`.
    pub fn gather<T: Pod, U>(&self, mut index: usize, mut out: &mut [U], convert: impl Fn(T) -> U) {
        assert!(size_of::<T>() == self.item_size && index + out.len() <= self.len);
        while !out.is_empty() {
            let ((first, run_len), stride) = (self.locate(index), self.inner_axis.stride);
            let (run, rest) = out.split_at_mut(run_len.min(out.len()));
            // SAFETY: the items of one run are in bounds, and every bit pattern is a valid `T`.
            let read_item =
                |offset| convert(unsafe { first.offset(offset).cast::<T>().read_unaligned() });
            let mut fill_run = |stride: isize| {
                (run.iter_mut().zip(0..)).for_each(|(slot, i)| *slot = read_item(i * stride));
            };
            // The compiler generates a vectorized loop for each constant stride.
            let item_size = size_of::<T>() as isize;
            match stride {
                0 => fill_run(0),
                _ if stride == item_size => fill_run(item_size),
                _ if stride == -item_size => fill_run(-item_size),
                _ => fill_run(stride),
            }
            (index, out) = (index + run.len(), rest);
        }
    }
}
