//! `fbeta.top_k`: the indices of each row's `k` highest scores, by repeated argmax or quickselect.
//!
//! ```text
//! if k <= MAX_ARGMAX_PASSES and no score has the minimum key:
//!     repeat k times: take each row's argmax, and overwrite it with the minimum key
//! else:
//!     for each row: quickselect the k highest scores, and sort them
//! ```
//!
//! Cost per row: O(k * classes) with SIMD, or O(classes + k log k).

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice;

use super::scores::{build_decoded_column, choose_rounding, mark_missing_values};
use crate::column::{Column, Decoder, NumberType, RowShape, Slice};
use crate::error::Result;
use crate::kernel::argmax::{self, KeyMapping, Lane, NAN};
use crate::kernel::get_level;
use crate::memory::{self, Scratch};
use crate::threads;

/// The largest `k` that uses repeated argmax instead of quickselect.
const MAX_ARGMAX_PASSES: usize = 32;

/// Returns `k` class indices for each row of the 2-D `scores`, highest score first.
pub fn make_top_k_column(scores: &Column, k: usize) -> Result<Column> {
    let [row_count, class_count] = [0, 1].map(|axis| scores.dimensions()[axis]);
    build_decoded_column(scores, [class_count, k], RowShape::Dense(vec![row_count, k]), |scores| {
        Ok(Arc::new(TopK { scores, class_count, k }))
    })
}

struct TopK {
    scores: Column,
    class_count: usize,
    k: usize,
}

impl TopK {
    fn select_top_k<L: Lane>(
        &self,
        scores: &[L],
        order: KeyMapping<L>,
        [keys, argmax_indices]: &mut [Scratch; 2],
        out: &mut [i32],
    ) -> Result<()> {
        let (&Self { class_count, k, .. }, level) = (self, get_level());
        let (keys, argmax_indices) = (
            keys.get_slice_mut::<L>(scores.len())?,
            argmax_indices.get_slice_mut::<i32>(out.len() / k)?,
        );
        argmax::compute_keys(level, scores, order, keys);
        // Only an integer can map to `L::MIN_KEY`, with which repeated argmax marks a selected class.
        let is_integer = order.top == L::MAX_KEY;
        if k > MAX_ARGMAX_PASSES || (is_integer && keys.contains(&L::MIN_KEY)) {
            let mut indices = memory::collect(0..class_count as i32)?;
            for (keys, out) in keys.chunks(class_count).zip(out.chunks_mut(k)) {
                let rank = |&index: &i32| (Reverse(keys[index as usize]), index);
                indices.select_nth_unstable_by_key(k - 1, rank).0.sort_unstable_by_key(rank);
                out.copy_from_slice(&indices[..k]);
                if keys[indices[0] as usize] > order.top {
                    out.fill(NAN);
                }
            }
            return Ok(());
        }
        for pass in 0..k {
            // A row with a NaN returns `NAN` in every pass.
            argmax::find_row_maxima(level, keys, class_count, order.for_keys(), argmax_indices);
            for (row, &index) in argmax_indices.iter().enumerate() {
                out[row * k + pass] = index;
                if index != NAN {
                    keys[row * class_count + index as usize] = L::MIN_KEY;
                }
            }
        }
        Ok(())
    }
}

impl Decoder for TopK {
    fn decode<'a>(&self, range: Range<usize>, out: &'a mut Scratch) -> Result<Slice<'a>> {
        let &Self { class_count, k, .. } = self;
        let mut scratch = Scratch::default();
        let mut buffers = Default::default();
        let all_rows = range.start / k..range.end.div_ceil(k);
        let indices = out.get_slice_mut::<i32>(all_rows.len() * k)?;
        let rounding = choose_rounding(&self.scores);
        let reads_stored_type = matches!(
            self.scores.number_type(),
            Some(
                NumberType::F16
                    | NumberType::BF16
                    | NumberType::F32
                    | NumberType::I64
                    | NumberType::U64
            )
        );
        for rows in
            threads::split_into_blocks(all_rows.clone(), argmax::choose_tile_rows(class_count))
        {
            let score_range = rows.start * class_count..rows.end * class_count;
            let out = &mut indices[(rows.start - all_rows.start) * k..][..rows.len() * k];
            match if reads_stored_type {
                self.scores.read_numbers(score_range, rounding, &mut scratch)?
            } else {
                Slice::F64(self.scores.read_floats(score_range, rounding, &mut scratch)?)
            } {
                Slice::F32(scores) => self.select_top_k::<i32>(
                    cast_slice(scores),
                    KeyMapping::for_floats(f32::INFINITY.to_bits().into()),
                    &mut buffers,
                    out,
                ),
                Slice::F64(scores) => self.select_top_k::<i64>(
                    cast_slice(scores),
                    KeyMapping::for_floats(f64::INFINITY.to_bits() as i64),
                    &mut buffers,
                    out,
                ),
                Slice::I64(scores) => {
                    self.select_top_k(scores, KeyMapping::for_integers(true), &mut buffers, out)
                }
                Slice::U64(scores) => self.select_top_k::<i64>(
                    cast_slice(scores),
                    KeyMapping::for_integers(false),
                    &mut buffers,
                    out,
                ),
                _ => unreachable!("the scores are read as floats or 64-bit integers"),
            }?;
        }
        indices.copy_within(range.start % k.., 0);
        match indices[..range.len()].contains(&NAN) {
            true => mark_missing_values(out, range.len(), |_, index: i32| index == NAN),
            false => Ok(Slice::I32(out.get_slice_mut(range.len())?)),
        }
    }

    fn number_type(&self) -> NumberType {
        NumberType::I32
    }

    fn read_cost(&self) -> usize {
        (1 + self.class_count / 2).min(1 << 16)
    }

    fn contains_objects(&self) -> bool {
        self.scores.contains_objects()
    }
}
