//! Fast path for dense, unweighted indicator matrices: vertical addition into byte counters.
//!
//! A tile consists of whole rows, so an offset within a tile always belongs to the same label.
//!
//! ```text
//! for each batch of 255 tiles (the limit of a byte counter):
//!     for each tile: tp += truth & pred; fn += truth & !pred; fp += !truth & pred
//!     add the byte counters to the u32 sums of their labels
//! ```
//!
//! A column-major matrix is instead counted one label at a time. Cost: O(rows * labels).

use std::ops::Range;

use super::block::{Block, Reader};
use super::indicator_values::read_flags;
use crate::column::Column;
use crate::encode::{LabelPolicy, Vocabulary};
use crate::error::Result;
use crate::kernel::{get_level, histogram};
use crate::memory::Scratch;
use crate::strategy::{FastPath, FastPaths, Trace};
use crate::threads;

/// Target tile size. The two input tiles and the three counter tiles fit in the L1 cache.
const TILE_BYTES: usize = 2048;

pub struct DenseIndicatorSums<'a> {
    /// Truth and prediction, each with its `[absent, present]` values.
    matrices: [(&'a Column, [f64; 2]); 2],
    is_column_major: bool,
    buffers: [Scratch; 3],
}

impl<'a> DenseIndicatorSums<'a> {
    pub fn new(matrices: [(&'a Column, [f64; 2]); 2], paths: FastPaths) -> Self {
        let order = matrices[0].0.find_memory_order();
        let is_column_major = order.is_some_and(|order| order.last() != Some(&(order.len() - 1)));
        Self {
            matrices,
            is_column_major: is_column_major && paths.contains(FastPath::IndicatorColumns),
            buffers: Default::default(),
        }
    }

    fn sum_by_row(&mut self, rows: Range<usize>, width: usize) -> Result<()> {
        let [scratch, bytes, sums] = &mut self.buffers;
        let tile_len = (TILE_BYTES / width).clamp(1, rows.len()) * width;
        let sums = sums.get_slice_mut::<u32>(3 * width)?;
        let mut tiles = bytes
            .get_slice_mut::<u8>(5 * tile_len.next_multiple_of(64))?
            .chunks_mut(tile_len.next_multiple_of(64));
        let [truth, pred, tp, fn_, fp] =
            std::array::from_fn(|_| &mut tiles.next().unwrap_or_default()[..tile_len]);
        sums.fill(0);
        for batch in
            threads::split_into_blocks(rows.start * width..rows.end * width, 255 * tile_len)
        {
            [&mut *tp, fn_, fp].into_iter().for_each(|counters| counters.fill(0));
            for values in threads::split_into_blocks(batch, tile_len) {
                let (truth, pred) = (&mut truth[..values.len()], &mut pred[..values.len()]);
                for ((column, indicator_values), out) in
                    self.matrices.into_iter().zip([&mut *truth, pred])
                {
                    read_flags(
                        column,
                        indicator_values,
                        &LabelPolicy::default(),
                        values.start,
                        scratch,
                        out,
                    )?;
                }
                histogram::accumulate_indicators(get_level(), truth, pred, [tp, fn_, fp]);
            }
            for (sums, counters) in sums.chunks_mut(width).zip([&*tp, fn_, fp]) {
                for row in counters.chunks(width) {
                    sums.iter_mut().zip(row).for_each(|(sum, &count)| *sum += u32::from(count));
                }
            }
        }
        Ok(())
    }

    /// Returns `None` if a matrix has no single-column view or has an invalid value. The caller
    /// then falls back to `sum_by_row`, which reports the first invalid row.
    fn sum_by_column(&mut self, rows: Range<usize>, width: usize) -> Option<()> {
        let ([scratch, bytes, sums], padded_len) =
            (&mut self.buffers, rows.len().next_multiple_of(64));
        let (sums, bytes) = (
            sums.get_slice_mut::<u32>(3 * width).ok()?,
            bytes.get_slice_mut::<u8>(2 * padded_len).ok()?,
        );
        bytes.fill(0);
        for label in 0..width {
            for ((matrix, indicator_values), out) in
                self.matrices.into_iter().zip(bytes.chunks_mut(padded_len))
            {
                let (column, out) = (matrix.select_last_axis(label)?, &mut out[..rows.len()]);
                read_flags(
                    &column,
                    indicator_values,
                    &LabelPolicy::default(),
                    rows.start,
                    scratch,
                    out,
                )
                .ok()?;
            }
            let ([tp, support, predicted], _) =
                histogram::count_flags(get_level(), &bytes[..padded_len], &bytes[padded_len..]);
            [sums[label], sums[width + label], sums[2 * width + label]] =
                [tp, support - tp, predicted - tp];
        }
        Trace::record_path(FastPath::IndicatorColumns);
        Some(())
    }
}

impl Reader for DenseIndicatorSums<'_> {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<Block<'_>> {
        Trace::record_path(FastPath::IndicatorRows);
        let width = classes.code_count() - 1;
        if !(self.is_column_major && self.sum_by_column(rows.clone(), width).is_some()) {
            self.sum_by_row(rows, width)?;
        }
        Ok(Block::Sums(self.buffers[2].get_slice_mut(3 * width)?))
    }
}
