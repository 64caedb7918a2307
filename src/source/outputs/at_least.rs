//! `fbeta.at_least`: whether each score is greater than or equal to its threshold.

use std::ops::Range;
use std::sync::Arc;

use super::scores::{build_decoded_column, mark_missing_values};
use crate::column::{
    Axis, AxisTransform, Column, Decoder, NumberType, Rounding, Slice, Values, with_slice,
};
use crate::error::Result;
use crate::kernel::number::Number;
use crate::kernel::{convert, get_level};
use crate::memory::{self, Scratch};
use crate::threads;

/// Number of scores compared per kernel call.
const TILE_LEN: usize = 1024;

/// Returns the column `scores >= thresholds`. `thresholds` has one element, or one per index of the
/// last axis.
pub fn make_at_least_column(scores: &Column, thresholds: &[f64]) -> Result<Column> {
    let thresholds = Arc::new(Thresholds::new(thresholds)?);
    build_decoded_column(scores, [1, 1], scores.row_shape.clone(), |scores| {
        Ok(Arc::new(AtLeast { scores, thresholds: thresholds.clone() }))
    })
}

/// Thresholds repeated cyclically, so that those of any tile of scores are a contiguous slice.
struct Thresholds {
    period: usize,
    f64_values: Vec<f64>,
    /// For each threshold, the smallest float32 that is not less than it.
    f32_values: Vec<f32>,
}

impl Thresholds {
    fn new(thresholds: &[f64]) -> Result<Self> {
        let f64_values = memory::collect(
            (0..thresholds.len() + TILE_LEN).map(|index| thresholds[index % thresholds.len()]),
        )?;
        let round_up_to_f32 = |&threshold: &f64| {
            if f64::from(threshold as f32) < threshold {
                (threshold as f32).next_up()
            } else {
                threshold as f32
            }
        };
        Ok(Self {
            period: thresholds.len(),
            f32_values: memory::collect(f64_values.iter().map(round_up_to_f32))?,
            f64_values,
        })
    }
}

struct AtLeast {
    scores: Column,
    thresholds: Arc<Thresholds>,
}

impl Decoder for AtLeast {
    fn decode<'a>(&self, range: Range<usize>, out: &'a mut Scratch) -> Result<Slice<'a>> {
        let Thresholds { period, f64_values, f32_values } = &*self.thresholds;
        let mut scratch = Scratch::default();
        let flags = out.get_slice_mut::<u8>(range.len())?;
        let scores = self.scores.read_numbers(range.clone(), Rounding::Nearest, &mut scratch)?;
        let mut any_nan = false;
        for tile in threads::split_into_blocks(0..range.len(), TILE_LEN) {
            let (offset, out) = ((range.start + tile.start) % period, &mut flags[tile.clone()]);
            any_nan |= match scores {
                Slice::F32(values) => convert::compare_at_least(
                    get_level(),
                    &values[tile],
                    &f32_values[offset..],
                    |score| score,
                    out,
                ),
                _ => {
                    with_slice!(scores, values => convert::compare_at_least(
                        get_level(),
                        &values[tile],
                        &f64_values[offset..],
                        Number::to_f64,
                        out,
                    ))
                }
            };
        }
        match any_nan {
            true => mark_missing_values(
                out,
                range.len(),
                |index, _: u8| with_slice!(scores, values => values[index].to_f64().is_nan()),
            ),
            false => Ok(Slice::Bool(out.get_slice_mut(range.len())?)),
        }
    }

    fn number_type(&self) -> NumberType {
        NumberType::Bool
    }

    fn read_cost(&self) -> usize {
        self.scores.read_cost()
    }

    fn contains_objects(&self) -> bool {
        self.scores.contains_objects()
    }

    fn axes(&self) -> &[Axis] {
        if let Values::Numbers(numbers) = &self.scores.chunks[0].values {
            numbers.axes()
        } else {
            &[]
        }
    }

    fn apply_view(&self, view: AxisTransform) -> Option<Arc<dyn Decoder>> {
        // Apply `view` to the thresholds too, as an array broadcast along all axes but the last.
        let shape = self.scores.dimensions();
        let Thresholds { period, f64_values, .. } = &*self.thresholds;
        let axis = |(index, &len)| Axis {
            len,
            stride: isize::from(index == shape.len() - 1 && *period > 1),
        };
        let (offset, axes) = view(&shape.iter().enumerate().map(axis).collect::<Vec<_>>());
        let thresholds = match axes.iter().position(|axis| axis.stride != 0) {
            None if *period > 1 => {
                Arc::new(Thresholds::new(&f64_values[offset as usize..][..1]).ok()?)
            }
            Some(axis) if axis + 1 < axes.len() => return None,
            _ => self.thresholds.clone(),
        };
        Some(Arc::new(Self { scores: self.scores.apply_view(view)?, thresholds }))
    }
}
