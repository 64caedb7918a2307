//! Element-wise maps over codes: table lookup, masking of dropped rows, and counter indices.
//!
//! ```text
//! for each row: out[row] = map(codes[row])
//! ```
//!
//! Cost: O(n), in one branch-free vectorised pass.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::Code;
use super::table_shape::TableShape;

/// Replaces each code, which must be below 64, with `table[code]`. Returns whether any result is
/// `NO_CODE`.
pub fn translate(cpu: Level, table: &[u8; 64], codes: &mut [u8]) -> bool {
    let (vectors, remainder) = codes.as_chunks_mut::<64>();
    dispatch!(cpu, simd => translate_simd(simd, table, vectors));
    remainder.iter_mut().for_each(|code| *code = table[usize::from(*code)]);
    super::search::contains(cpu, codes, u8::NO_CODE)
}

#[inline(always)]
fn translate_simd<S: Simd>(simd: S, table: &[u8; 64], vectors: &mut [[u8; 64]]) {
    let entries = u8x64::from_slice(simd, table);
    for vector in vectors {
        entries.swizzle_dyn(u8x64::from_slice(simd, vector)).store_slice(vector);
    }
}

pub fn replace<C: Code>(cpu: Level, codes: &mut [C], from: C, to: C) {
    vectorize!(
        cpu,
        for code in codes {
            *code = if *code == from { to } else { *code };
        }
    );
}

/// Sets `codes` to `MISSING` where `flags` is zero if `is_validity_mask`, else where it is
/// non-zero.
pub fn mark_missing<C: Code>(cpu: Level, flags: &[u8], is_validity_mask: bool, codes: &mut [C]) {
    vectorize!(
        cpu,
        for (code, &flag) in codes.iter_mut().zip(flags) {
            *code = if (flag != 0) == is_validity_mask { *code } else { C::MISSING };
        }
    );
}

/// Writes `NO_CODE` to both columns for a dropped row, and only to `pred` for a row that counts as
/// a false negative with no predicted class. `ignored_code` is the code of the ignored label, or
/// `NO_CODE` if there is none.
pub fn clear_dropped_rows<C: Code>(
    cpu: Level,
    truth: &mut [C],
    pred: &mut [C],
    ignored_code: C,
    drop_missing_pred: bool,
) {
    vectorize!(
        cpu,
        for (t, p) in truth.iter_mut().zip(pred) {
            let is_pred_missing = *p == C::MISSING;
            let is_dropped =
                (*t == ignored_code) | (*t == C::MISSING) | (is_pred_missing & drop_missing_pred);
            *p = if is_dropped | is_pred_missing | (*p == ignored_code) { C::NO_CODE } else { *p };
            *t = if is_dropped { C::NO_CODE } else { *t };
        }
    );
}

/// Writes the counter index of each of `entries`, which are packed as `4 * code + table_row`.
pub fn compute_entry_indices(cpu: Level, table: TableShape, entries: &[u32], out: &mut [u32]) {
    vectorize!(
        cpu,
        for (row, (counter_index, &entry)) in out.iter_mut().zip(entries).enumerate() {
            *counter_index = table.compute_counter_index(entry % 4, entry / 4, row);
        }
    );
}

/// Writes `combine(truth, pred)` for each row.
#[inline(always)]
pub fn combine_pairs(
    cpu: Level,
    truth: &[u8],
    pred: &[u8],
    out: &mut [u8],
    combine: impl Fn(u8, u8) -> u8,
) {
    vectorize!(
        cpu,
        for ((byte, &t), &p) in out.iter_mut().zip(truth).zip(pred) {
            *byte = combine(t, p);
        }
    );
}
