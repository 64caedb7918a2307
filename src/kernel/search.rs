//! Stream compaction: kernels that collect the elements of a block that satisfy a predicate.
//!
//! ```text
//! for each vector:
//!     mask = predicate(vector)
//!     store compress(positions, mask) at out[out_len..]
//!     out_len += popcount(mask)
//! ```
//!
//! Cost: O(n), in one pass. Whole vectors are stored, so outputs need extra capacity.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{Code, Prefetcher};

pub fn contains<C: Code>(cpu: Level, codes: &[C], target: C) -> bool {
    vectorize!(cpu, {
        // Computed as the minimum of XORs, because a reduction over booleans does not vectorise.
        codes.iter().fold(C::MISSING, |minimum, &code| minimum.min(code ^ target)) == C::NO_CODE
    })
}

/// Extra capacity that `out` needs in `find_at_least` and `find_entity_positions`, which store
/// whole vectors.
pub const OUTPUT_PADDING: usize = 16;

/// Writes the indices of the `values` that are at least `bound` to `out`, and returns their count.
pub fn find_at_least(cpu: Level, values: &[u32], bound: u32, out: &mut [u32]) -> usize {
    dispatch!(cpu, simd => find_at_least_simd(simd, values, bound, out))
}

#[inline(always)]
fn find_at_least_simd<S: Simd>(simd: S, values: &[u32], bound: u32, out: &mut [u32]) -> usize {
    let lane_count = S::u32s::LEN;
    let mut positions = S::u32s::from_fn(simd, |lane| lane as u32);
    let mut out_len = 0;
    for vector in values.chunks_exact(lane_count) {
        let mask = S::u32s::from_slice(simd, vector).simd_ge(bound);
        positions.compress(mask).store_slice(&mut out[out_len..out_len + lane_count]);
        out_len += mask.to_bitmask().count_ones() as usize;
        positions += lane_count as u32;
    }
    for (position, &value) in values.iter().enumerate().skip(values.len() / lane_count * lane_count)
    {
        out[out_len] = position as u32;
        out_len += usize::from(value >= bound);
    }
    out_len
}

/// Writes to `out` each index at which, or directly before which, either column differs from its
/// entry in `outside_codes`, unless the truth at that index is `skipped_code`. Returns the number
/// of indices. The first index and those after the last whole vector are always included. `out`
/// needs `OUTPUT_PADDING` extra elements.
pub fn find_entity_positions(
    cpu: Level,
    label_columns: [&[u32]; 2],
    outside_codes: [u32; 2],
    skipped_code: u32,
    out: &mut [u32],
) -> usize {
    dispatch!(cpu, simd => find_entity_positions_simd(
        simd, label_columns, outside_codes, skipped_code, out
    ))
}

#[inline(always)]
fn find_entity_positions_simd<S: Simd>(
    simd: S,
    [truth, pred]: [&[u32]; 2],
    outside_codes: [u32; 2],
    skipped_code: u32,
    out: &mut [u32],
) -> usize {
    let (lane_count, mut next_index) = (S::u32s::LEN, truth.len().min(1));
    let (mut positions, mut out_len) = (S::u32s::from_fn(simd, |lane| lane as u32 + 1), next_index);
    out[0] = 0;
    while next_index + lane_count <= truth.len() {
        let (t, p) = (
            &truth[next_index - 1..next_index + lane_count],
            &pred[next_index - 1..next_index + lane_count],
        );
        let current = S::u32s::from_slice(simd, &t[1..]);
        let previous = S::u32s::from_slice(simd, &t[..lane_count]);
        let inside_bits = (current ^ outside_codes[0])
            | (previous ^ outside_codes[0])
            | (S::u32s::from_slice(simd, &p[1..]) ^ outside_codes[1])
            | (S::u32s::from_slice(simd, &p[..lane_count]) ^ outside_codes[1]);
        let mask = inside_bits.simd_ne(0) & current.simd_ne(skipped_code);
        positions.compress(mask).store_slice(&mut out[out_len..out_len + lane_count]);
        out_len += mask.to_bitmask().count_ones() as usize;
        (positions, next_index) = (positions + lane_count as u32, next_index + lane_count);
    }
    (next_index..truth.len())
        .zip(&mut out[out_len..])
        .for_each(|(position, out)| *out = position as u32);
    out_len + truth.len() - next_index
}

/// Writes each row's code to `diagonal` if truth equals prediction, else `u8::MAX`. Writes the
/// truth and prediction of the misclassified rows to `off_diagonal`, whose slices need 64 extra
/// elements. Returns the number of misclassified rows.
pub fn split_diagonal(
    cpu: Level,
    label_columns: [&[u8]; 2],
    diagonal: &mut [u8],
    off_diagonal: [&mut [u8]; 2],
) -> usize {
    dispatch!(cpu, simd => split_diagonal_simd(simd, label_columns, diagonal, off_diagonal))
}

#[inline(always)]
fn split_diagonal_simd<S: Simd>(
    simd: S,
    [truth, pred]: [&[u8]; 2],
    diagonal: &mut [u8],
    [off_diagonal_truth, off_diagonal_pred]: [&mut [u8]; 2],
) -> usize {
    let (lane_count, mut out_len) = (S::u8s::LEN, 0);
    for ((t, p), diagonal) in truth
        .chunks_exact(lane_count)
        .zip(pred.chunks_exact(lane_count))
        .zip(diagonal.chunks_exact_mut(lane_count))
    {
        let (t, p) = (S::u8s::from_slice(simd, t), S::u8s::from_slice(simd, p));
        let is_misclassified = t.simd_ne(p);
        is_misclassified.select(S::u8s::splat(simd, u8::MAX), t).store_slice(diagonal);
        t.compress(is_misclassified)
            .store_slice(&mut off_diagonal_truth[out_len..out_len + lane_count]);
        p.compress(is_misclassified)
            .store_slice(&mut off_diagonal_pred[out_len..out_len + lane_count]);
        out_len += is_misclassified.to_bitmask().count_ones() as usize;
    }
    for row in truth.len() / lane_count * lane_count..truth.len() {
        (off_diagonal_truth[out_len], off_diagonal_pred[out_len]) = (truth[row], pred[row]);
        diagonal[row] = if truth[row] == pred[row] { truth[row] } else { u8::MAX };
        out_len += usize::from(truth[row] != pred[row]);
    }
    out_len
}

/// Below this mean run length, counting runs is slower than counting rows.
const MIN_MEAN_RUN_LEN: usize = 16;

/// Run-length encoding: writes the exclusive end of each run of equal (truth, prediction) pairs to
/// `out`, and returns the number of runs. Returns `None` for at most 64 rows, or as soon as the
/// mean run length falls below `MIN_MEAN_RUN_LEN`. `out` needs `truth.len() + 64` elements.
pub fn find_run_ends(
    cpu: Level,
    truth: &[u8],
    pred: &[u8],
    out: &mut [u32],
    prefetcher: Prefetcher,
) -> Option<usize> {
    dispatch!(cpu, simd => find_run_ends_simd(simd, truth, pred, out, prefetcher))
}

#[inline(always)]
fn find_run_ends_simd<S: Simd>(
    simd: S,
    truth: &[u8],
    pred: &[u8],
    out: &mut [u32],
    prefetcher: Prefetcher,
) -> Option<usize> {
    let mut prefetcher = prefetcher.with_row_step(64);
    let last_start = truth.len().checked_sub(65)?;
    let (mut run_count, mut scanned_rows) = (0, 0);
    while scanned_rows < truth.len() - 1 {
        if let Some(prefetcher) = &mut prefetcher {
            prefetcher.step();
        }
        // The last vector overlaps the previous one to stay in bounds; the shift discards the bits
        // that were already scanned.
        let start = scanned_rows.min(last_start);
        let ends = (compute_change_mask(simd, truth, start)
            | compute_change_mask(simd, pred, start))
            >> (scanned_rows - start);
        run_count += list_set_bits(ends, scanned_rows + 1, &mut out[run_count..]);
        scanned_rows = start + 64;
        if run_count > 12 + scanned_rows / MIN_MEAN_RUN_LEN {
            return None;
        }
    }
    out[run_count] = truth.len() as u32;
    Some(run_count + 1)
}

/// Returns a mask whose bit `i` is set if `codes[start + i] != codes[start + i + 1]`.
#[inline(always)]
fn compute_change_mask<S: Simd>(simd: S, codes: &[u8], start: usize) -> u64 {
    let codes = &codes[start..start + 65];
    let next_codes = u8x64::from_slice(simd, &codes[1..]);
    !u8x64::from_slice(simd, &codes[..64]).simd_eq(next_codes).to_bitmask()
}

/// Converts rows of `width` 0/1 `flags` to CSR form: writes the 1-based column indices of the ones
/// to `out`, and a 0 followed by each row's end offset to `ends`. `flags` and `out` need 64 extra
/// elements.
pub fn list_flags(cpu: Level, flags: &[u8], width: usize, ends: &mut [usize], out: &mut [u32]) {
    dispatch!(cpu, simd => list_flags_simd(simd, flags, width, ends, out));
}

#[inline(always)]
fn list_flags_simd<S: Simd>(
    simd: S,
    flags: &[u8],
    width: usize,
    ends: &mut [usize],
    out: &mut [u32],
) {
    ends[0] = 0;
    for row in 0..ends.len() - 1 {
        let mut out_len = ends[row];
        for start in (0..width).step_by(64) {
            let vector = u8x64::from_slice(simd, &flags[row * width + start..][..64]);
            let row_mask = u64::MAX >> (start + 64).saturating_sub(width);
            out_len += list_set_bits(
                vector.simd_eq(1).to_bitmask() & row_mask,
                start + 1,
                &mut out[out_len..],
            );
        }
        ends[row + 1] = out_len;
    }
}

/// Writes `offset` plus the index of each set bit to `out`, and returns the number of set bits.
#[inline(always)]
fn list_set_bits(mut bits: u64, offset: usize, out: &mut [u32]) -> usize {
    let count = bits.count_ones() as usize;
    // Storing four positions unconditionally avoids a frequently mispredicted branch.
    for group in out[..64].as_chunks_mut::<4>().0 {
        for position in group {
            *position = offset as u32 + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}

/// Returns a mask with a bit for each of at most 64 `bytes` that is 0. The others must be 1.
#[inline(always)]
pub fn find_zero_bytes(bytes: &[u8]) -> u64 {
    let (words, remainder) = bytes.as_chunks::<8>();
    // Each byte is 0 or 1, and the multiplication gathers their low bits in the top byte.
    let gather_bits = |word: &[u8; 8]| {
        (!u64::from_le_bytes(*word) & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080)
            >> 56
    };
    let last_bits = remainder.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte == 0));
    words.iter().rev().fold(last_bits, |bits, word| bits << 8 | gather_bits(word))
}
