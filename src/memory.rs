//! Fallible allocation. A failed standard allocation would abort the process; these functions
//! return `Error::OutOfMemory` instead.
#![allow(unsafe_code)]

use std::collections::TryReserveError;

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, Result};
use crate::interrupt;

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl From<hashbrown::TryReserveError> for Error {
    fn from(_: hashbrown::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

pub fn allocate_zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    // `calloc` maps zeroed pages lazily, but is slow for small sizes.
    if len.saturating_mul(size_of::<T>()) <= 1024 {
        return collect((0..len).map(|_| T::zeroed()));
    }
    bytemuck::allocation::try_zeroed_vec(len)
        .map(advise_huge_pages)
        .map_err(|()| Error::OutOfMemory)
}

pub fn allocate_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    Ok(advise_huge_pages(items))
}

/// Requests transparent huge pages for a large allocation, as numpy does. With small pages, the
/// page faults on first access would cost more than the counting.
#[inline(always)]
fn advise_huge_pages<T>(items: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    if let byte_count @ 0x20_0000..0x4000_0000 = items.capacity() * size_of::<T>() {
        let padding = items.as_ptr().addr().wrapping_neg() % 0x1_0000;
        let start = items.as_ptr().cast::<libc::c_void>().wrapping_byte_add(padding);
        // SAFETY: the range is inside the allocation, and the advice changes none of its bytes.
        unsafe {
            libc::madvise(start.cast_mut(), (byte_count - padding) & !0xffff, libc::MADV_HUGEPAGE)
        };
    }
    items
}

pub fn collect<T>(mut items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = allocate_with_capacity(items.len())?;
    while items.len() > 16 * interrupt::STEPS_PER_CHECK {
        collected.extend(items.by_ref().take(interrupt::STEPS_PER_CHECK));
        interrupt::check_interrupt()?;
    }
    collected.extend(items);
    Ok(collected)
}

pub fn copy_slice<T: Clone>(items: &[T]) -> Result<Vec<T>> {
    collect(items.iter().cloned())
}

pub fn try_collect<T, E: From<Error>>(
    items: impl Iterator<Item = std::result::Result<T, E>>,
) -> std::result::Result<Vec<T>, E> {
    let mut collected = allocate_with_capacity(items.size_hint().0)?;
    for item in items {
        check_free_memory_periodically(collected.len())?;
        push(&mut collected, item?)?;
    }
    Ok(collected)
}

#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    interrupt::check_interrupt_periodically(items.len())?;
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}

/// Checks for free memory every 256 values of `step`. Call it in loops that make small infallible
/// allocations, such as an `Arc` or a message, so that the loop fails before one of them aborts.
#[inline]
pub fn check_free_memory_periodically(step: usize) -> Result<()> {
    if step % 256 == 255 { check_free_memory(4 << 20) } else { Ok(()) }
}

/// Returns `Error::OutOfMemory` unless `byte_count` bytes can be allocated.
pub fn check_free_memory(byte_count: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(byte_count)?;
    std::hint::black_box(&probe);
    Ok(())
}

/// A reusable buffer for one block. It is aligned to a cache line, so that no vector store crosses
/// a cache line boundary.
#[derive(Default)]
pub struct Scratch(Vec<u8>);

impl Scratch {
    const CACHE_LINE_BYTES: usize = 64;

    /// Returns a slice of `len` items. The contents persist until a call grows the buffer.
    #[inline]
    pub fn get_slice_mut<T: Pod>(&mut self, len: usize) -> Result<&mut [T]> {
        let byte_count = len * size_of::<T>();
        if size_of::<T>() == 0 {
            // A `Vec` of zero-sized items does not allocate, so this leaks nothing.
            return Ok(vec![T::zeroed(); len].leak());
        }
        if self.0.len() < byte_count + Self::CACHE_LINE_BYTES {
            self.0.try_reserve(byte_count + Self::CACHE_LINE_BYTES - self.0.len())?;
            self.0.resize(byte_count + Self::CACHE_LINE_BYTES, 0);
        }
        let start = self.0.as_ptr().addr().wrapping_neg() % Self::CACHE_LINE_BYTES;
        Ok(bytemuck::cast_slice_mut(&mut self.0[start..start + byte_count]))
    }
}
