//! A paged histogram of quantized scores. A page is a run of consecutive bins, and is allocated
//! when its first row arrives, so that gaps between the scores take no memory.
//!
//! ```text
//! for each row:
//!     bin = quantizer.compute_bin(score)
//!     slot = slots[page_starts[bin / page size] + bin % page size]
//!     mark the slot as mixed if it has another score
//!     slot.row_counts[class] += 1; slot.min_key = min(slot.min_key, score)
//! ```
//!
//! A row costs O(1). Only the pages are sorted, not the rows or the bins.

use hashbrown::HashMap;

use super::counts::{MAX_SCORE_COUNT, ScoreCounts};
use super::quantizer::Quantizer;
use crate::count::weighted_count::WeightedCount;
use crate::error::Result;
use crate::kernel::prefetch::prefetch_element;
use crate::kernel::{get_level, run_at_level, scores};
use crate::memory::{self, Scratch};

/// Larger pages would not make the page table fit any better in the cache.
const MAX_PAGE_BITS: u32 = 7;
/// At this size the table should be drained, and replaced by one with a coarser quantizer.
const MAX_SLOT_COUNT: usize = 8 * MAX_SCORE_COUNT;
/// Rows are added in tiles, whose slots are prefetched into the L1 cache.
const TILE_ROWS: usize = 256;

#[derive(Clone, Copy)]
struct Slot {
    min_key: i64,
    /// The negative and the positive rows. Either count may include `MIXED_FLAG`.
    row_counts: [u32; 2],
}

/// Marks a slot that has several distinct scores. A table is replaced before a count reaches it.
const MIXED_FLAG: u32 = 1 << 31;
const EMPTY_SLOT: Slot = Slot { min_key: i64::MAX, row_counts: [0; 2] };

pub struct BinTable {
    quantizer: Quantizer,
    /// The base-2 logarithm of the number of bins in a page.
    page_bits: u32,
    /// The index in `slots` of each page's first bin.
    page_starts: HashMap<i64, u32>,
    slots: Vec<Slot>,
    scratch: Scratch,
}

impl BinTable {
    /// Returns an empty table for scores that are distributed like the ascending `keys`.
    pub fn new(quantizer: Quantizer, keys: &[i64]) -> Result<Self> {
        let count_slots = |page_bits: u32| {
            let get_page = |key: i64| quantizer.compute_bin(key) >> page_bits;
            let page_changes = keys.array_windows().filter(|&&[a, b]| get_page(a) != get_page(b));
            (1 + page_changes.count()) << page_bits
        };
        let page_bits = [MAX_PAGE_BITS, 5, 3]
            .into_iter()
            .find(|&page_bits| count_slots(page_bits) <= MAX_SLOT_COUNT / 2)
            .unwrap_or(0);
        Ok(Self {
            quantizer,
            page_bits,
            page_starts: HashMap::default(),
            slots: memory::allocate_with_capacity(MAX_SLOT_COUNT + (TILE_ROWS << page_bits))?,
            scratch: Scratch::default(),
        })
    }

    pub fn is_full(&self) -> bool {
        self.slots.len() >= MAX_SLOT_COUNT
    }

    /// Counts a prefix of the rows, except those that are `DROPPED`, and returns its length. The
    /// table must not be full.
    pub fn add_tile(&mut self, scores: &[f64], classes: &[u8]) -> Result<usize> {
        let Self { quantizer, page_bits, .. } = *self;
        let bins = self.scratch.get_slice_mut::<i64>(scores.len().min(TILE_ROWS))?;
        let out = &mut *bins;
        run_at_level(
            get_level(),
            #[inline(always)]
            move || {
                for (bin, &score) in out.iter_mut().zip(scores) {
                    *bin = quantizer.compute_bin(scores::score_to_key(score));
                }
            },
        );
        self.page_starts.try_reserve(bins.len())?;
        for bin in &mut *bins {
            let page = *bin >> page_bits;
            let page_start = match self.page_starts.get(&page) {
                Some(&page_start) => page_start,
                None => {
                    let page_start = self.slots.len() as u32;
                    self.slots.resize(self.slots.len() + (1 << page_bits), EMPTY_SLOT);
                    self.page_starts.insert(page, page_start);
                    page_start
                }
            };
            *bin = i64::from(page_start) + (*bin - (page << page_bits));
            prefetch_element(&self.slots, *bin as usize);
        }
        for ((&slot_index, &score), &class) in bins.iter().zip(scores).zip(classes) {
            let slot = &mut self.slots[slot_index as usize];
            if let Some(row_count) = slot.row_counts.get_mut(usize::from(class)) {
                let key = scores::score_to_key(score);
                let is_mixed = (slot.min_key != key) & (slot.min_key != EMPTY_SLOT.min_key);
                *row_count = (*row_count + 1) | (u32::from(is_mixed) * MIXED_FLAG);
                slot.min_key = slot.min_key.min(key);
            }
        }
        Ok(bins.len())
    }

    /// Returns the bins that have rows, with the metadata of `empty_counts`.
    pub fn into_counts(self, empty_counts: &ScoreCounts) -> Result<ScoreCounts> {
        let mut pages = memory::collect(self.page_starts.into_iter())?;
        pages.sort_unstable();
        let mut counts = empty_counts.with_capacity_like(self.slots.len(), false)?;
        counts.quantizer = Some(self.quantizer);
        for (_, page_start) in pages {
            for slot in &self.slots[page_start as usize..][..1 << self.page_bits] {
                if slot.min_key != EMPTY_SLOT.min_key {
                    if !self.quantizer.is_exact() {
                        let is_mixed = slot.row_counts.iter().any(|count| count & MIXED_FLAG != 0);
                        memory::push(&mut counts.mixed_bins, is_mixed)?;
                    }
                    let row_counts = slot.row_counts.map(|count| u64::from(count & !MIXED_FLAG));
                    counts.push(slot.min_key, row_counts.map(WeightedCount::from_row_count));
                }
            }
        }
        Ok(counts)
    }
}
