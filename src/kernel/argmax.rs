//! Row-wise argmax: the index of the greatest score in each row. Ties go to the lowest index.
//!
//! ```text
//! for each row, for each class:
//!     key = order.compute_key(score)
//!     if key > best: (best, best_index) = (key, class)
//! ```
//!
//! An `Order` maps scores of any type to integer keys of the same width. NaN has the greatest key,
//! so detecting it needs no separate pass. Cost: O(rows * classes), in one pass.

use bytemuck::Pod;
use fearless_simd::{Level, SimdIntElement, dispatch, prelude::*};

use super::prefetch::prefetch;

/// Sentinel index returned for a row that contains a NaN.
pub const NAN: i32 = -1;
/// How far ahead of the current row the scores are prefetched.
const PREFETCH_DISTANCE_BYTES: usize = 4096;
const MAX_LANE_COUNT: usize = 32;

/// An integer type that stores the keys of scores, one per SIMD lane.
pub trait Lane:
    Pod
    + Ord
    + SimdIntElement
    + From<i16>
    + Into<i64>
    + std::ops::BitXor<Output = Self>
    + std::ops::BitAnd<Output = Self>
{
    type Vector<S: Simd>: SimdInt<S, Element = Self>;
    const MIN_KEY: Self;
    const MAX_KEY: Self;
    /// Converts `value` by truncation.
    fn from_truncated(value: i64) -> Self;
}

macro_rules! impl_lane {
    ($($type:ty: $vector:ident),*) => {$(
        impl Lane for $type {
            type Vector<S: Simd> = S::$vector;
            const MIN_KEY: Self = Self::MIN;
            const MAX_KEY: Self = Self::MAX;
            #[inline(always)]
            fn from_truncated(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
impl_lane!(i16: i16s, i32: i32s, i64: i64s);

/// An order-preserving map from the bits of a score to a signed integer key.
#[derive(Clone, Copy)]
pub struct KeyMapping<L> {
    /// Bit patterns below this value are negative floats, whose key is the negated magnitude.
    negative_bound: L,
    xor_mask: L,
    and_mask: L,
    /// Keys above this are NaN.
    pub top: L,
}

impl<L: Lane> KeyMapping<L> {
    pub fn for_integers(signed: bool) -> Self {
        Self {
            negative_bound: L::MIN_KEY,
            xor_mask: if signed { L::from(0) } else { L::MIN_KEY },
            and_mask: L::from(-1),
            top: L::MAX_KEY,
        }
    }

    /// Returns the order of the float type whose positive infinity has the bit pattern `infinity`.
    pub fn for_floats(infinity: i64) -> Self {
        Self {
            negative_bound: L::from_truncated(L::MIN_KEY.into() + infinity + 1),
            xor_mask: L::from(0),
            and_mask: L::MAX_KEY,
            top: L::from_truncated(infinity),
        }
    }

    /// Returns the order for values that `self` has already mapped to keys.
    pub fn for_keys(self) -> Self {
        Self { top: self.top, ..Self::for_integers(true) }
    }

    #[inline(always)]
    fn compute_key(self, bits: L) -> L {
        if bits < self.negative_bound {
            L::from_truncated(L::MIN_KEY.into().wrapping_sub(bits.into()))
        } else {
            (bits ^ self.xor_mask) & self.and_mask
        }
    }

    #[inline(always)]
    fn compute_keys<S: Simd>(self, simd: S, bits: &[L]) -> L::Vector<S> {
        let bits = L::Vector::<S>::from_slice(simd, bits);
        let splat = |value| L::Vector::<S>::splat(simd, value);
        bits.simd_lt(splat(self.negative_bound))
            .select(splat(L::MIN_KEY) - bits, (bits ^ splat(self.xor_mask)) & splat(self.and_mask))
    }

    /// Returns `best_index`, or `NAN` if `best` is the key of a NaN.
    #[inline(always)]
    fn select_index(self, best: L, best_index: L) -> i32 {
        if best > self.top { NAN } else { best_index.into() as i32 }
    }

    #[inline(always)]
    fn find_argmax(self, row: &[L]) -> i32 {
        let (mut best, mut best_index) = (self.compute_key(row[0]), L::from(0));
        for (index, &bits) in row.iter().enumerate().skip(1) {
            (best, best_index) = (
                best.max(self.compute_key(bits)),
                if self.compute_key(bits) > best {
                    L::from_truncated(index as i64)
                } else {
                    best_index
                },
            );
        }
        self.select_index(best, best_index)
    }
}

/// Writes the argmax of each row of the row-major `scores` to `out`. `class_count` must fit in `L`.
pub fn find_row_maxima<L: Lane>(
    cpu: Level,
    scores: &[L],
    class_count: usize,
    order: KeyMapping<L>,
    out: &mut [i32],
) {
    match class_count {
        2 => find_fixed_width_maxima::<L, 2>(cpu, scores, order, out),
        3 => find_fixed_width_maxima::<L, 3>(cpu, scores, order, out),
        4 => find_fixed_width_maxima::<L, 4>(cpu, scores, order, out),
        _ => {
            dispatch!(cpu, simd => find_variable_width_maxima(
                simd, scores, class_count, order, out
            ))
        }
    }
}

/// Returns the number of rows to pass to `find_row_maxima` per call: enough to transpose short
/// rows, otherwise about the size of the L1 cache.
pub fn choose_tile_rows(class_count: usize) -> usize {
    if (5..=MAX_LANE_COUNT).contains(&class_count) {
        2048
    } else {
        (4096 / class_count).next_multiple_of(32).max(32).min(((1 << 18) / class_count).max(1))
    }
}

/// Argmax of rows of `N` scores. `N` is constant, so the compiler vectorises with one row per lane.
#[inline(always)]
fn find_fixed_width_maxima<L: Lane, const N: usize>(
    cpu: Level,
    scores: &[L],
    order: KeyMapping<L>,
    out: &mut [i32],
) {
    vectorize!(
        cpu,
        for (rows, out) in scores.as_chunks::<N>().0.chunks(128).zip(out.chunks_mut(128)) {
            (0..2 * N * size_of::<L>()).for_each(|cache_line| {
                prefetch::<true>(rows.as_ptr().addr() + PREFETCH_DISTANCE_BYTES + 64 * cache_line)
            });
            rows.iter().zip(out).for_each(
                #[inline(always)]
                |(row, out)| *out = order.find_argmax(row),
            );
        }
    );
}

#[inline(always)]
fn find_variable_width_maxima<S: Simd, L: Lane>(
    simd: S,
    scores: &[L],
    class_count: usize,
    order: KeyMapping<L>,
    out: &mut [i32],
) {
    if class_count > MAX_LANE_COUNT.min(3 * L::Vector::<S>::LEN / 2) {
        return find_long_row_maxima(simd, scores, class_count, order, out);
    }
    let processed_rows = find_short_row_maxima(simd, scores, class_count, order, out);
    (scores.chunks_exact(class_count).zip(out).skip(processed_rows))
        .for_each(|(row, out)| *out = order.find_argmax(row));
}

/// Argmax of rows that fit in one and a half vectors. Returns the number of rows processed.
///
/// Transposes `4^n` rows at a time into one plane per class, so that each row has one lane. A
/// four-way perfect shuffle moves the score at index `i` to `4 * i` modulo the last index, so `n`
/// shuffles transpose the tile.
#[inline(always)]
fn find_short_row_maxima<S: Simd, L: Lane>(
    simd: S,
    scores: &[L],
    class_count: usize,
    order: KeyMapping<L>,
    out: &mut [i32],
) -> usize {
    let (lane_count, splat) = (L::Vector::<S>::LEN, |value| L::Vector::<S>::splat(simd, value));
    let shuffle_count = (4 * lane_count).ilog2().div_ceil(2);
    let tile_rows: usize = 4usize.pow(shuffle_count);
    if out.len() < tile_rows {
        return 0;
    }
    let mut buffers = [[splat(L::MIN_KEY); 8 * MAX_LANE_COUNT]; 2];
    let [mut transposed, mut scratch] =
        buffers.each_mut().map(|buffer| &mut buffer[..tile_rows / lane_count * class_count]);
    for (scores, out) in
        scores.chunks_exact(tile_rows * class_count).zip(out.chunks_exact_mut(tile_rows))
    {
        shuffle_quarters::<S, L>(
            transposed,
            #[inline(always)]
            |index| {
                let bits = &scores[index * lane_count..][..lane_count];
                prefetch::<true>(bits.as_ptr().addr() + 2 * PREFETCH_DISTANCE_BYTES);
                order.compute_keys(simd, bits)
            },
        );
        for _ in 1..shuffle_count {
            shuffle_quarters::<S, L>(
                scratch,
                #[inline(always)]
                |index| transposed[index],
            );
            std::mem::swap(&mut transposed, &mut scratch);
        }
        for (group, out) in out.chunks_exact_mut(4 * lane_count).enumerate() {
            let (mut best, mut best_indices) = ([splat(L::MIN_KEY); 4], [splat(L::from(0)); 4]);
            for (class, plane) in transposed.chunks_exact(tile_rows / lane_count).enumerate() {
                for (index, &keys) in plane[4 * group..][..4].iter().enumerate() {
                    best_indices[index] = keys
                        .simd_gt(best[index])
                        .select(splat(L::from_truncated(class as i64)), best_indices[index]);
                    best[index] = best[index].max(keys);
                }
            }
            for (index, out) in out.chunks_exact_mut(lane_count).enumerate() {
                let max_indices = best[index]
                    .simd_gt(splat(order.top))
                    .select(splat(L::from_truncated(NAN.into())), best_indices[index]);
                out.iter_mut()
                    .zip(max_indices.as_slice())
                    .for_each(|(out, &index)| *out = index.into() as i32);
            }
        }
    }
    out.len() / tile_rows * tile_rows
}

/// Four-way perfect shuffle: interleaves the four quarters of the input into `out`.
#[inline(always)]
fn shuffle_quarters<S: Simd, L: Lane>(
    out: &mut [L::Vector<S>],
    load_vector: impl Fn(usize) -> L::Vector<S>,
) {
    let quarter = out.len() / 4;
    for (index, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        let (a, c) = load_vector(index).interleave(load_vector(index + 2 * quarter));
        let (b, d) = load_vector(index + quarter).interleave(load_vector(index + 3 * quarter));
        ((out[0], out[1]), (out[2], out[3])) = (a.interleave(b), c.interleave(d));
    }
}

/// Argmax of rows that are longer than one vector.
///
/// ```text
/// for each batch of lane_count rows:
///     for each row, keep the greatest key of each lane and its index
///     reduce the rows' vectors to one vector with each row's greatest key
///     reduce the indices of the lanes that have that key to each row's lowest index
/// ```
#[inline(always)]
fn find_long_row_maxima<S: Simd, L: Lane>(
    simd: S,
    scores: &[L],
    class_count: usize,
    order: KeyMapping<L>,
    out: &mut [i32],
) {
    let (lane_count, splat) = (L::Vector::<S>::LEN, |value| L::Vector::<S>::splat(simd, value));
    let lane_indices = L::Vector::<S>::from_fn(simd, |lane| L::from_truncated(lane as i64));
    let (mut best_keys, mut best_indices) =
        ([splat(L::MIN_KEY); MAX_LANE_COUNT], [lane_indices; MAX_LANE_COUNT]);
    for (rows, out) in scores.chunks(lane_count * class_count).zip(out.chunks_mut(lane_count)) {
        for ((row, best), index) in
            rows.chunks_exact(class_count).zip(&mut best_keys).zip(&mut best_indices)
        {
            prefetch::<true>(row.as_ptr().addr() + PREFETCH_DISTANCE_BYTES);
            let (mut lane_keys, mut lane_best_indices, mut start) =
                (order.compute_keys(simd, &row[..lane_count]), lane_indices, 0);
            while start + lane_count < class_count {
                // The last vector overlaps the previous one to stay within the row.
                start = (start + lane_count).min(class_count - lane_count);
                prefetch::<true>(row[start..].as_ptr().addr() + PREFETCH_DISTANCE_BYTES);
                let keys = order.compute_keys(simd, &row[start..start + lane_count]);
                lane_best_indices = keys.simd_gt(lane_keys).select(
                    lane_indices + splat(L::from_truncated(start as i64)),
                    lane_best_indices,
                );
                lane_keys = lane_keys.max(keys);
            }
            (*best, *index) = (lane_keys, lane_best_indices);
        }
        let max_keys = reduce_vectors::<S, L, true>(
            #[inline(always)]
            |row| best_keys[row],
        );
        let max_keys = std::hint::black_box(&max_keys).as_slice();
        let max_indices = reduce_vectors::<S, L, false>(
            #[inline(always)]
            |row| {
                best_keys[row]
                    .simd_eq(splat(max_keys[row]))
                    .select(best_indices[row], splat(L::MAX_KEY))
            },
        );
        for ((out, &max_key), &index) in out.iter_mut().zip(max_keys).zip(max_indices.as_slice()) {
            *out = order.select_index(max_key, index);
        }
    }
}

/// Returns a vector whose lane `i` is the maximum (if `IS_MAX`) or the minimum of `load_vector(i)`.
#[inline(always)]
fn reduce_vectors<S: Simd, L: Lane, const IS_MAX: bool>(
    load_vector: impl Fn(usize) -> L::Vector<S>,
) -> L::Vector<S> {
    // Unrolled by a macro, so that all intermediate vectors stay in registers.
    macro_rules! reduce {
        ($offset:expr;) => { load_vector($offset) };
        ($offset:expr; $half:literal $($smaller:literal)*) => {{
            let (even, odd) = reduce!($offset; $($smaller)*)
                .deinterleave(reduce!($offset + $half; $($smaller)*));
            if IS_MAX { even.max(odd) } else { even.min(odd) }
        }};
    }
    match L::Vector::<S>::LEN {
        2 => reduce!(0; 1),
        4 => reduce!(0; 2 1),
        8 => reduce!(0; 4 2 1),
        16 => reduce!(0; 8 4 2 1),
        _ => reduce!(0; 16 8 4 2 1),
    }
}

/// Argmax step for column-major scores: updates each row's `best` key and `best_indices` with
/// `plane`, the scores of `class`. Also prefetches `plane.len()` scores from `prefetch_address`.
pub fn update_with_plane<L: Lane>(
    cpu: Level,
    plane: &[L],
    class: usize,
    order: KeyMapping<L>,
    [best, best_indices]: [&mut [L]; 2],
    prefetch_address: usize,
) {
    dispatch!(cpu, simd => update_with_plane_simd(
        simd, plane, L::from_truncated(class as i64), order, best, best_indices, prefetch_address
    ));
}

#[inline(always)]
fn update_with_plane_simd<S: Simd, L: Lane>(
    simd: S,
    plane: &[L],
    class: L,
    order: KeyMapping<L>,
    best: &mut [L],
    best_indices: &mut [L],
    prefetch_address: usize,
) {
    let lane_count = L::Vector::<S>::LEN;
    let vectors = plane
        .chunks_exact(lane_count)
        .zip(best.chunks_exact_mut(lane_count))
        .zip(best_indices.chunks_exact_mut(lane_count));
    for (index, ((scores, best), best_indices)) in vectors.enumerate() {
        prefetch::<true>(prefetch_address + index * lane_count * size_of::<L>());
        let (keys, previous_keys) =
            (order.compute_keys(simd, scores), L::Vector::<S>::from_slice(simd, best));
        let new_indices = keys.simd_gt(previous_keys).select(
            L::Vector::<S>::splat(simd, class),
            L::Vector::<S>::from_slice(simd, best_indices),
        );
        new_indices.store_slice(best_indices);
        keys.max(previous_keys).store_slice(best);
    }
    for row in plane.len() / lane_count * lane_count..plane.len() {
        if order.compute_key(plane[row]) > best[row] {
            (best[row], best_indices[row]) = (order.compute_key(plane[row]), class);
        }
    }
}

/// Writes each row's argmax to `out`, after `update_with_plane` has processed every class.
pub fn find_plane_maxima<L: Lane>(
    cpu: Level,
    best: &[L],
    best_indices: &[L],
    order: KeyMapping<L>,
    out: &mut [i32],
) {
    vectorize!(
        cpu,
        out.iter_mut()
            .zip(best)
            .zip(best_indices)
            .for_each(|((out, &best), &index)| *out = order.select_index(best, index))
    );
}

pub fn compute_keys<L: Lane>(cpu: Level, scores: &[L], order: KeyMapping<L>, out: &mut [L]) {
    vectorize!(
        cpu,
        out.iter_mut().zip(scores).for_each(|(key, &bits)| *key = order.compute_key(bits))
    );
}
