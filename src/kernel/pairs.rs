//! Tiled two-dimensional histogram of (truth, prediction) pairs, given as codes or stored integers.
//!
//! ```text
//! for each tile of rows:
//!     vectorised: compute each row's counter index, and collect those of the false positives
//!     scalar: add each row to its counter, while prefetching later rows
//! ```
//!
//! Cost: one counter update per row, plus one per misclassified row in a non-square table. The two
//! steps alternate per tile because separate passes over a block would leave the memory bus idle
//! during the second pass.

use bytemuck::{Zeroable, cast_slice};
use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use super::convert::are_all_non_negative_finite;
use super::counter::Counter;
use super::histogram::{L2_CACHE_BYTES, scatter_simd};
use super::number::{DenseRange, Number};
use super::prefetch::{Prefetcher, prefetch};
use super::range_encode::{self, RangeEncoder};
use super::table_shape::TableShape;

/// Rows per tile. Computing the counter indices of one tile takes less time than one main-memory
/// access.
const TILE_ROWS: usize = 128;
/// Rows per tile for a table that exceeds the L2 cache. Prefetching its counters early enough
/// requires a longer tile.
const LONG_TILE_ROWS: usize = 1024;

#[derive(Clone, Copy)]
pub struct PairBlock<'a, T, W> {
    pub label_columns: [&'a [T]; 2],
    /// If `Some`, `label_columns` and `weights` are unvalidated stored values. If `None`, they are
    /// codes and validated weights.
    pub dense_range: Option<DenseRange>,
    pub groups: Option<&'a [u32]>,
    pub weights: &'a [W],
    pub prefetcher: Prefetcher,
}

/// Adds the rows of `block` to `counters` and returns the number of rows counted. If `is_dense`,
/// `table` has one table row per true class; otherwise its rows are tp, fn and fp.
///
/// Stops before the first tile that contains a stored label outside `dense_range`, or a stored
/// weight that is negative or not finite.
pub fn count_pairs<T: Number, A: Counter>(
    cpu: Level,
    block: PairBlock<T, A::Weight>,
    table: TableShape,
    is_dense: bool,
    counters: &mut [A],
) -> usize {
    macro_rules! count_tiles {
        ($is_dense:literal, $tile_rows:expr) => {
            dispatch!(cpu, simd => count_pairs_simd::<_, _, _, $is_dense, $tile_rows>(
                simd, block, table, counters
            ))
        };
    }
    match (is_dense, size_of_val(counters) > L2_CACHE_BYTES) {
        (true, false) => count_tiles!(true, TILE_ROWS),
        (true, true) => count_tiles!(true, LONG_TILE_ROWS),
        (false, false) => count_tiles!(false, TILE_ROWS),
        (false, true) => count_tiles!(false, LONG_TILE_ROWS),
    }
}

/// The counter index of each row of a tile and, for each misclassified row, the index of its false
/// positive counter and its row index. The last two have extra capacity for whole-vector stores.
#[repr(C, align(64))]
struct TileBuffers<const N: usize> {
    counter_indices: [u32; N],
    false_positives: [[u32; N]; 2],
    misclassified_rows: [[u32; N]; 2],
}

#[inline(always)]
fn count_pairs_simd<S: Simd, T: Number, A: Counter, const SQUARE: bool, const N: usize>(
    simd: S,
    block: PairBlock<T, A::Weight>,
    table @ TableShape { code_count, table_row_count, log2_replicas }: TableShape,
    counters: &mut [A],
) -> usize {
    let PairBlock { label_columns: [truth, pred], dense_range, groups, weights, prefetcher } =
        block;
    // Codes also pass through `RangeEncoder`, with a range that starts at 0 to include `NO_CODE`.
    // `code_offset` cancels the 1 that the encoder adds.
    let (is_stored, code_offset) = (dense_range.is_some(), u32::from(dense_range.is_none()));
    let range_len = dense_range.map_or(code_count, |dense_range| dense_range.len);
    let Some(first_bits) =
        dense_range.as_ref().map_or(Some(0), range_encode::compute_first_bits::<T>)
    else {
        return 0;
    };
    let mut buffers = TileBuffers {
        counter_indices: [0; N],
        false_positives: [[0; N]; 2],
        misclassified_rows: [[0; N]; 2],
    };
    let counter_indices = &mut buffers.counter_indices;
    let false_positives = buffers.false_positives.as_flattened_mut();
    let misclassified_rows = buffers.misclassified_rows.as_flattened_mut();
    let mut misclassified_weights = [A::Weight::zeroed(); N];
    let lane_indices = u32x16::from_fn(simd, |lane| lane as u32);
    let replica_indices = lane_indices & ((1 << log2_replicas) - 1);
    let mut prefetcher = prefetcher.with_row_step(8);
    for (start, weights) in (0..).step_by(N).zip(weights.chunks(N)) {
        // The last tile is padded with true positives, which get counter indices but are never
        // counted.
        let mut scratch = (None, None, None);
        let truth = get_padded_tile::<_, N>(&truth[start..], truth[start], &mut scratch.0);
        let pred = get_padded_tile::<_, N>(&pred[start..], truth[0], &mut scratch.1);
        let groups =
            groups.map(|groups| get_padded_tile::<_, N>(&groups[start..], 0, &mut scratch.2));
        let (mut encoder, mut false_positive_count) =
            (RangeEncoder::new(simd, first_bits, None), 0);
        for vector_index in 0..N / 16 {
            let t = encoder.encode_vector(&truth.as_chunks().0[vector_index]) - code_offset;
            let p = encoder.encode_vector(&pred.as_chunks().0[vector_index]) - code_offset;
            let is_misclassified = t.simd_ne(p);
            let mut slots = if SQUARE {
                t * code_count + p
            } else {
                is_misclassified.select(t + code_count, t)
            };
            let mut fp_slots = p + 2 * code_count;
            if let Some(groups) = groups {
                let group_offsets = u32x16::from_slice(simd, &groups[16 * vector_index..][..16])
                    * (table_row_count * code_count);
                (slots, fp_slots) = (slots + group_offsets, fp_slots + group_offsets);
            }
            ((slots << log2_replicas) | replica_indices)
                .store_slice(&mut counter_indices[16 * vector_index..][..16]);
            if !SQUARE {
                if A::WEIGHTED {
                    compress_nonzero(
                        simd,
                        lane_indices + 16 * vector_index as u32,
                        t ^ p,
                        &mut misclassified_rows[false_positive_count..],
                    );
                }
                false_positive_count += compress_nonzero(
                    simd,
                    (fp_slots << log2_replicas) | replica_indices,
                    t ^ p,
                    &mut false_positives[false_positive_count..],
                );
            }
        }
        let checks_weights = A::WEIGHTED && is_stored;
        if !encoder.are_all_within(range_len)
            || (checks_weights && !are_all_non_negative_finite(simd.level(), cast_slice(weights)))
        {
            assert!(is_stored, "every code must be below code_count");
            return start;
        }
        // Without `black_box`, the compiler extracts the indices from vector registers, which is
        // slower than loading them from memory.
        let counter_indices = &std::hint::black_box(&*counter_indices)[..weights.len()];
        scatter_simd(
            simd,
            counter_indices,
            weights,
            counters,
            table.has_four_replicas(),
            N > TILE_ROWS,
            #[inline(always)]
            |row| {
                if is_stored {
                    prefetch::<true>(truth.as_ptr().wrapping_add(row + N + 2 * TILE_ROWS).addr());
                    prefetch::<true>(pred.as_ptr().wrapping_add(row + N + 2 * TILE_ROWS).addr());
                    if A::WEIGHTED {
                        prefetch::<true>(
                            weights.as_ptr().wrapping_add(row + N + 2 * TILE_ROWS).addr(),
                        );
                    }
                }
                prefetcher.iter_mut().for_each(Prefetcher::step);
            },
        );
        if A::WEIGHTED {
            for (weight, &row) in
                misclassified_weights.iter_mut().zip(&misclassified_rows[..false_positive_count])
            {
                *weight = weights[row as usize];
            }
        } else if !SQUARE {
            // Padding to a multiple of 8 makes the loop exit easier to predict. The padding
            // increments the false positives of `NO_CODE`, which are never read.
            let padding = replica_indices
                + table.compute_counter_index(
                    groups.map_or(0, |groups| groups[0] * table_row_count) + 2,
                    0,
                    0,
                );
            padding
                .store_slice(&mut false_positives[false_positive_count..false_positive_count + 16]);
            false_positive_count = false_positive_count.next_multiple_of(8);
        }
        scatter_simd(
            simd,
            &false_positives[..false_positive_count],
            &misclassified_weights,
            counters,
            false,
            N > TILE_ROWS,
            drop,
        );
    }
    weights.len()
}

/// Writes the lanes of `values` where `mask` is non-zero to `out`, and returns their count. Uses
/// native-width vectors, because compressing a wider vector is slow.
#[inline(always)]
fn compress_nonzero<S: Simd>(
    simd: S,
    values: u32x16<S>,
    mask: u32x16<S>,
    out: &mut [u32],
) -> usize {
    let (lane_count, mut match_count) = (S::u32s::LEN, 0);
    for (values, mask) in
        values.as_slice().chunks(lane_count).zip(mask.as_slice().chunks(lane_count))
    {
        let mask = S::u32s::from_slice(simd, mask).simd_ne(0);
        S::u32s::from_slice(simd, values)
            .compress(mask)
            .store_slice(&mut out[match_count..][..lane_count]);
        match_count += mask.to_bitmask().count_ones() as usize;
    }
    match_count
}

/// Returns the first `N` of `values`. If there are fewer, copies them to `scratch` and fills the
/// rest with `padding`.
#[inline(always)]
fn get_padded_tile<'a, T: Copy, const N: usize>(
    values: &'a [T],
    padding: T,
    scratch: &'a mut Option<[T; N]>,
) -> &'a [T; N] {
    values.first_chunk().unwrap_or_else(|| {
        let tile = scratch.insert([padding; N]);
        tile[..values.len()].copy_from_slice(values);
        tile
    })
}
