//! `fbeta.argmax`: the index of the highest score along an axis.
//!
//! Scores are compared as integers of the narrowest sufficient width. The loop order follows the
//! memory layout, where a plane is all scores of one class.
//!
//! ```text
//! if the class axis is innermost:
//!     for each tile of rows: find the maximum of each row
//! else:
//!     for each tile of rows:
//!         for each plane: update the running maxima and their class indices
//! ```
//!
//! Cost: O(rows * classes).

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice;

use super::scores::{build_decoded_column, choose_rounding, get_stored_type, mark_missing_values};
use crate::column::{Column, Decoder, NumberType, Rounding, RowShape, Slice, with_slice};
use crate::error::{Error, Result};
use crate::kernel::argmax::{self, KeyMapping, Lane, NAN};
use crate::kernel::number::Number;
use crate::kernel::{get_level, run_at_level};
use crate::memory::Scratch;
use crate::threads;

/// Bytes of each plane per tile, so that the running maxima stay in the L1 cache.
const PLANE_TILE_BYTES: usize = 4 << 10;

/// Returns a column of the argmax of dense `scores` along `axis`, which has length 2 or more.
pub fn make_argmax_column(scores: &Column, axis: usize) -> Result<Column> {
    let mut shape = scores.dimensions().to_vec();
    let class_count = shape.remove(axis);
    if class_count > i32::MAX as usize || (axis == 0 && scores.chunks.len() > 1) {
        return Err(Error::invalid(
            format!("{} has 2**31 classes or more, or has them in several chunks", scores.name),
            "pass one array",
        ));
    }
    build_decoded_column(
        scores,
        [class_count, 1],
        RowShape::from_dimensions(shape),
        |chunk_scores| Ok(Arc::new(Argmax::new(chunk_scores, axis)?)),
    )
}

/// The integer type and ordering that scores are compared in.
#[derive(Clone, Copy)]
enum LaneOrder {
    Bits16(KeyMapping<i16>),
    Bits32(KeyMapping<i32>),
    Bits64(KeyMapping<i64>),
}

struct Argmax {
    /// Transposed so that the class axis is first if `is_planar`, and last otherwise.
    scores: Column,
    is_planar: bool,
    class_count: usize,
    lane_order: LaneOrder,
    /// Whether the scores are read in their stored type rather than as float64.
    reads_stored_type: bool,
}

impl Argmax {
    fn new(mut scores: Column, axis: usize) -> Result<Self> {
        use NumberType::*;
        let class_count = scores.dimensions()[axis];
        let axis_count = scores.dimensions().len();
        let stored_type = get_stored_type(&scores);
        let index_fits_i16 = class_count <= i16::MAX as usize;
        let lane_order = match stored_type {
            Some(F16) if index_fits_i16 => LaneOrder::Bits16(KeyMapping::for_floats(0x7c00)),
            Some(BF16) if index_fits_i16 => LaneOrder::Bits16(KeyMapping::for_floats(0x7f80)),
            Some(number_type @ (Bool | I8 | U8 | I16 | U16)) if index_fits_i16 => {
                LaneOrder::Bits16(KeyMapping::for_integers(number_type != U16))
            }
            Some(F16 | BF16 | F32) => {
                LaneOrder::Bits32(KeyMapping::for_floats(f32::INFINITY.to_bits().into()))
            }
            Some(number_type @ (Bool | I8 | U8 | I16 | U16 | I32 | U32)) => {
                LaneOrder::Bits32(KeyMapping::for_integers(number_type != U32))
            }
            Some(number_type @ (I64 | U64)) => {
                LaneOrder::Bits64(KeyMapping::for_integers(number_type == I64))
            }
            _ => LaneOrder::Bits64(KeyMapping::for_floats(f64::INFINITY.to_bits() as i64)),
        };
        if let LaneOrder::Bits16(_) = lane_order {
            scores.chunks[0] =
                scores.chunks[0].reinterpret(&|dtype| if dtype.is_float() { I16 } else { dtype });
        }
        let innermost = scores
            .find_memory_order()
            .unwrap_or_else(|| (0..axis_count).collect())
            .into_iter()
            .rfind(|&index| scores.dimensions()[index] > 1);
        let (is_planar, other_axes) =
            (innermost != Some(axis), (0..axis_count).filter(|&index| index != axis));
        let order: Vec<_> = if is_planar {
            [axis].into_iter().chain(other_axes).collect()
        } else {
            other_axes.chain([axis]).collect()
        };
        let transposed =
            if order.is_sorted() { Some(scores.clone()) } else { scores.transpose(&order) };
        let scores = transposed.ok_or_else(|| {
            Error::invalid(format!("{} is not a numeric array", scores.name), "pass it as an array")
        })?;
        Ok(Self {
            scores,
            is_planar,
            class_count,
            lane_order,
            reads_stored_type: stored_type.is_some(),
        })
    }

    /// Returns the bit patterns of the scores in `range`, widened to `L`.
    fn read_lanes<'a, L: Lane>(
        &'a self,
        range: Range<usize>,
        [scratch, wide_scratch]: &'a mut [Scratch; 2],
    ) -> Result<&'a [L]> {
        fn widen_values<'a, T: Number, L: Lane>(
            values: &'a [T],
            wide_scratch: &'a mut Scratch,
        ) -> Result<&'a [L]> {
            if size_of::<T>() >= size_of::<L>() {
                return Ok(cast_slice(values));
            }
            let lanes = wide_scratch.get_slice_mut::<L>(values.len())?;
            let out = &mut *lanes;
            run_at_level(
                get_level(),
                #[inline(always)]
                move || {
                    out.iter_mut().zip(values).for_each(|(lane, value)| {
                        *lane = L::from_truncated(value.to_integer().unwrap_or(0))
                    })
                },
            );
            Ok(lanes)
        }
        if !self.reads_stored_type {
            return self
                .scores
                .read_floats(range, choose_rounding(&self.scores), scratch)
                .map(cast_slice);
        }
        with_slice!(
            self.scores.read_numbers(range, Rounding::Nearest, scratch)?,
            values => widen_values(values, wide_scratch)
        )
    }

    fn find_maxima<L: Lane>(
        &self,
        first_row: usize,
        order: KeyMapping<L>,
        out: &mut [i32],
    ) -> Result<()> {
        let level = get_level();
        let class_count = self.class_count;
        let mut buffers = Default::default();
        let mut maxima_scratch = Scratch::default();
        if !self.is_planar {
            for rows in
                threads::split_into_blocks(0..out.len(), argmax::choose_tile_rows(class_count))
            {
                let scores = self.read_lanes(
                    (first_row + rows.start) * class_count..(first_row + rows.end) * class_count,
                    &mut buffers,
                )?;
                argmax::find_row_maxima(level, scores, class_count, order, &mut out[rows]);
            }
            return Ok(());
        }
        let (plane_len, tile_len) =
            (self.scores.len / class_count, PLANE_TILE_BYTES / size_of::<L>());
        for rows in threads::split_into_blocks(0..out.len(), tile_len) {
            let (maxima, indices) =
                maxima_scratch.get_slice_mut::<L>(2 * tile_len)?.split_at_mut(tile_len);
            maxima.fill(L::MIN_KEY);
            indices.fill(L::from(0));
            let start = |class: usize| {
                first_row
                    + rows.start
                    + class % class_count * plane_len
                    + class / class_count * tile_len
            };
            for class in 0..class_count {
                let prefetch_address = self
                    .scores
                    .locate_address(start(class + 1 + 512 / rows.len().max(128)))
                    .unwrap_or((maxima.as_ptr().addr(), 0))
                    .0;
                argmax::update_with_plane(
                    level,
                    self.read_lanes(start(class)..start(class) + rows.len(), &mut buffers)?,
                    class,
                    order,
                    [maxima, indices],
                    prefetch_address,
                );
            }
            argmax::find_plane_maxima(level, maxima, indices, order, &mut out[rows]);
        }
        Ok(())
    }
}

impl Decoder for Argmax {
    fn decode<'a>(&self, rows: Range<usize>, out: &'a mut Scratch) -> Result<Slice<'a>> {
        let indices = out.get_slice_mut::<i32>(rows.len())?;
        match self.lane_order {
            LaneOrder::Bits16(order) => self.find_maxima(rows.start, order, indices),
            LaneOrder::Bits32(order) => self.find_maxima(rows.start, order, indices),
            LaneOrder::Bits64(order) => self.find_maxima(rows.start, order, indices),
        }?;
        match crate::kernel::search::contains(get_level(), cast_slice(indices), NAN as u32) {
            true => mark_missing_values(out, rows.len(), |_, index: i32| index == NAN),
            false => Ok(Slice::I32(out.get_slice_mut(rows.len())?)),
        }
    }

    fn number_type(&self) -> NumberType {
        NumberType::I32
    }

    fn read_cost(&self) -> usize {
        // A higher cost gives each thread smaller blocks, and the planar layout needs long ones.
        (1 + self.class_count * self.scores.read_cost() / 2).min(if self.is_planar {
            256
        } else {
            1 << 16
        })
    }

    fn contains_objects(&self) -> bool {
        self.scores.contains_objects()
    }
}
