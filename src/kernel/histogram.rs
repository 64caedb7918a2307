//! Histogram kernels: scatter-add, and counting by vector comparison.
//!
//! ```text
//! scatter:     for each row: counters[indices[row]] += weights[row]
//! count_equal: for each (value, index), for each vector: counters[index] += lanes equal to value
//! ```
//!
//! Cost: `scatter` is one read-modify-write per row. `count_equal` is one comparison per vector and
//! target, which is faster when there are few targets.

use fearless_simd::{Level, dispatch, prelude::*};

use super::counter::Counter;
use super::prefetch::{Prefetcher, prefetch};
use super::table_shape::TableShape;

/// The counters of a table larger than this are prefetched.
pub(super) const L2_CACHE_BYTES: usize = 2 << 20;
/// How far ahead of the current row counters are prefetched.
const PREFETCH_DISTANCE_ROWS: usize = 64;

/// Adds each row to `counters[indices[row]]`. `table` is the shape of `counters`.
pub fn scatter<A: Counter>(
    cpu: Level,
    indices: &[u32],
    weights: &[A::Weight],
    table: TableShape,
    counters: &mut [A],
    prefetcher: Prefetcher,
) {
    let exceeds_l2_cache = size_of_val(counters) > L2_CACHE_BYTES;
    let mut prefetcher = prefetcher.with_row_step(8);
    let prefetch_input = |_| prefetcher.iter_mut().for_each(Prefetcher::step);
    dispatch!(cpu, simd => scatter_simd(
        simd, indices, weights, counters,
        table.has_four_replicas(), exceeds_l2_cache, prefetch_input
    ));
}

/// `has_distinct_counters` means that any four consecutive rows have distinct counters. Counters
/// are prefetched if `exceeds_l2_cache`. `prefetch_input` is called for every eighth row, which is
/// once per cache line of 64-bit values.
#[inline(always)]
pub(super) fn scatter_simd<S: Simd, A: Counter>(
    simd: S,
    indices: &[u32],
    weights: &[A::Weight],
    counters: &mut [A],
    has_distinct_counters: bool,
    exceeds_l2_cache: bool,
    mut prefetch_input: impl FnMut(usize),
) {
    let (index_chunks, remaining_indices) = indices.as_chunks::<8>();
    let (weights, remaining_weights) = weights[..indices.len()].as_chunks::<8>();
    if exceeds_l2_cache {
        prefetch_counters(&indices[..indices.len().min(PREFETCH_DISTANCE_ROWS)], counters);
    }
    for (index, (indices, weights)) in index_chunks.iter().zip(weights).enumerate() {
        prefetch_input(8 * index);
        if exceeds_l2_cache
            && let Some(upcoming_indices) = index_chunks.get(index + PREFETCH_DISTANCE_ROWS / 8)
        {
            prefetch_counters(upcoming_indices, counters);
        }
        for (indices, weights) in indices.as_chunks::<4>().0.iter().zip(weights.as_chunks().0) {
            if A::WEIGHTED && has_distinct_counters {
                A::add_four(simd, counters, indices, weights);
            } else {
                (0..4).for_each(|row| counters[indices[row] as usize].add(weights[row]));
            }
        }
    }
    for (&counter_index, &weight) in remaining_indices.iter().zip(remaining_weights) {
        counters[counter_index as usize].add(weight);
    }
}

#[inline(always)]
fn prefetch_counters<A: Counter>(indices: &[u32], counters: &[A]) {
    for &counter_index in indices {
        let address = counters.as_ptr().addr() + counter_index as usize * size_of::<A>();
        prefetch::<true>(address);
        if !size_of::<A>().is_power_of_two() {
            // The counter may span two cache lines.
            prefetch::<true>(address + size_of::<A>() - 1);
        }
    }
}

/// The tile size of `count_equal`, in bytes.
pub const COUNT_EQUAL_TILE_BYTES: usize = 256;

/// For each `(value, counter_index)` in `targets`, adds the number of `bytes` equal to `value` to
/// `counters[counter_index]`. `bytes.len()` must be a multiple of `COUNT_EQUAL_TILE_BYTES`.
pub fn count_equal<A: Counter>(
    cpu: Level,
    bytes: &[u8],
    targets: &[(u8, u32)],
    counters: &mut [A],
    prefetcher: Prefetcher,
) {
    dispatch!(cpu, simd => count_equal_simd(simd, bytes, targets, counters, prefetcher));
}

#[inline(always)]
fn count_equal_simd<S: Simd, A: Counter>(
    simd: S,
    bytes: &[u8],
    targets: &[(u8, u32)],
    counters: &mut [A],
    prefetcher: Prefetcher,
) {
    // Each pass over `bytes` prefetches a fraction of the next block, a few cache lines per tile.
    // A step covers 8 rows of inputs with at least 4 bytes a row, and else up to a 64-byte line.
    let prefetch_rows = COUNT_EQUAL_TILE_BYTES.div_ceil(targets.len().div_ceil(4).max(1));
    let (mut prefetcher, steps_per_tile) = match prefetcher.with_row_step(8) {
        None => (prefetcher.with_row_step(prefetch_rows.min(64)), prefetch_rows.div_ceil(64)),
        wide_prefetcher => (wide_prefetcher, prefetch_rows.div_ceil(8).min(4)),
    };
    // AVX-512 has a masked addition, which the compiler replaces if it knows that `one` is 1.
    let one = S::u8s::splat(simd, if S::u8s::LEN == 64 { std::hint::black_box(1) } else { 1 });
    for group in targets.chunks(4) {
        let values = [0, 1, 2, 3].map(|i| group[i.min(group.len() - 1)].0);
        // Lanes are 8 bits wide, so they are flushed to `counters` before they can overflow.
        for chunk in bytes.chunks(128 * S::u8s::LEN) {
            let mut match_counts = [S::u8s::splat(simd, 0); 4];
            for tile in chunk.as_chunks::<COUNT_EQUAL_TILE_BYTES>().0 {
                if let Some(prefetcher) = &mut prefetcher {
                    (0..steps_per_tile).for_each(|_| prefetcher.step());
                }
                for vector in tile.chunks_exact(S::u8s::LEN) {
                    let vector = S::u8s::from_slice(simd, vector);
                    for (lane_counts, &value) in match_counts.iter_mut().zip(&values) {
                        *lane_counts =
                            vector.simd_eq(value).select(*lane_counts + one, *lane_counts);
                    }
                }
            }
            for (&(_, counter_index), lane_counts) in group.iter().zip(match_counts) {
                counters[counter_index as usize].add_rows(sum_bytes::<S>(lane_counts));
            }
        }
    }
}

/// Adds the 0/1 indicators `truth` and `pred`, element-wise, to 8-bit counters of true positives,
/// false negatives and false positives. The caller must flush them at least every 255 calls.
pub fn accumulate_indicators(cpu: Level, truth: &[u8], pred: &[u8], [tp, fn_, fp]: [&mut [u8]; 3]) {
    let len = truth.len();
    let (pred, tp) = (&pred[..len], &mut tp[..len]);
    let (fn_, fp) = (&mut fn_[..len], &mut fp[..len]);
    vectorize!(
        cpu,
        for i in 0..len {
            let (t, p) = (truth[i], pred[i]);
            tp[i] += t & p;
            fn_[i] += t & !p;
            fp[i] += p & !t;
        }
    );
}

/// Returns the number of rows that are non-zero in both inputs, in `truth` and in `pred`, and the
/// maximum of `truth | pred`. The lengths must be a multiple of 64.
pub fn count_flags(cpu: Level, truth: &[u8], pred: &[u8]) -> ([u32; 3], u8) {
    dispatch!(cpu, simd => count_flags_simd(simd, truth, pred))
}

#[inline(always)]
fn count_flags_simd<S: Simd>(simd: S, truth: &[u8], pred: &[u8]) -> ([u32; 3], u8) {
    let (lane_count, zero) = (S::u8s::LEN, S::u8s::splat(simd, 0));
    let (mut totals, mut max_byte) = ([0; 3], zero);
    for (truth, pred) in truth.chunks(128 * lane_count).zip(pred.chunks(128 * lane_count)) {
        let [mut both, mut in_truth, mut in_pred] = [zero; 3];
        for (t, p) in truth.chunks_exact(lane_count).zip(pred.chunks_exact(lane_count)) {
            let (t, p) = (S::u8s::from_slice(simd, t), S::u8s::from_slice(simd, p));
            max_byte = max_byte.max(t | p);
            let (t, p) = (t.min(1), p.min(1));
            (both, in_truth, in_pred) = (both + (t & p), in_truth + t, in_pred + p);
        }
        for (total, lane_counts) in totals.iter_mut().zip([both, in_truth, in_pred]) {
            *total += sum_bytes::<S>(lane_counts);
        }
    }
    (totals, max_byte.reduce_max())
}

#[inline(always)]
fn sum_bytes<S: Simd>(bytes: S::u8s) -> u32 {
    let (low, high) = bytes.widen();
    (low + high).reduce_sum().into()
}
