//! Software prefetching of the next block while the current block is counted.
#![allow(unsafe_code)]

/// How far ahead a loop prefetches its input: about one main-memory latency.
pub const PREFETCH_DISTANCE_BYTES: usize = 8192;

/// Prefetches the cache line at `address` into the L1 cache if `INTO_L1`, else into the L2 cache.
#[inline(always)]
pub fn prefetch<const INTO_L1: bool>(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which reads nothing and cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        let pointer = std::ptr::without_provenance(address);
        if INTO_L1 {
            _mm_prefetch::<_MM_HINT_T0>(pointer)
        } else {
            _mm_prefetch::<_MM_HINT_T1>(pointer)
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Prefetches `items[index]` into the L1 cache. `index` may be out of bounds.
#[inline(always)]
pub fn prefetch_element<T>(items: &[T], index: usize) {
    prefetch::<true>(items.as_ptr().wrapping_add(index).addr());
}

/// Prefetches the next block during counting, which reads no new input and would otherwise leave
/// the memory bus idle. Stores, for each input, the next address and its increment per step.
#[derive(Clone, Copy, Default)]
pub struct Prefetcher([(usize, isize); 3]);

impl Prefetcher {
    /// Tracks the first three `inputs`. Each is the address of an input's next block and its
    /// stride.
    pub fn new(inputs: impl Iterator<Item = (usize, isize)>) -> Self {
        // The loop that read the current block has already prefetched the start of the next.
        let mut inputs = inputs.map(|(address, stride)| {
            (
                address.wrapping_add_signed(PREFETCH_DISTANCE_BYTES as isize * stride.signum()),
                stride,
            )
        });
        // Unused entries repeat a valid address, because prefetching an unmapped address is slow.
        let first = inputs.next().unwrap_or_default();
        Self([first, inputs.next().unwrap_or((first.0, 0)), inputs.next().unwrap_or((first.0, 0))])
    }

    /// Returns a prefetcher that advances `rows_per_step` rows (at most one cache line) per step,
    /// or `None` if every input would advance less than 32 bytes, too little to benefit.
    #[inline(always)]
    pub fn with_row_step(self, rows_per_step: usize) -> Option<Self> {
        let cursors = self.0.map(|(address, stride)| {
            (address, stride.saturating_mul(rows_per_step as isize).clamp(-64, 64))
        });
        cursors.iter().any(|(_, step)| step.abs() >= 32).then_some(Self(cursors))
    }

    #[inline(always)]
    pub fn step(&mut self) {
        for (address, step) in &mut self.0 {
            prefetch::<false>(*address);
            *address = address.wrapping_add_signed(*step);
        }
    }
}
