//! `fbeta.top_k` of a sparse matrix, by quickselect.
//!
//! ```text
//! for each row:
//!     partition its stored (score, column) pairs around the k-th highest score
//!     append the columns of the first k pairs
//! ```
//!
//! Cost: O(stored entries).

use super::scores::choose_rounding;
use crate::column::{Column, Rounding, make_float_column, make_list_shape};
use crate::error::Result;
use crate::memory::{self, Scratch};
use crate::{interrupt, threads};

/// Returns a list of at most `k` column indices for each row of the ragged `scores`, whose
/// `columns` are given. Ties go to the lowest index. A row with a NaN has one missing value.
pub fn select_sparse_top_k(scores: &Column, columns: &Column, k: usize) -> Result<Column> {
    let (mut selected, mut ends) =
        (Vec::<f64>::new(), memory::allocate_with_capacity(scores.row_count() + 1)?);
    let [offset_scratch, score_scratch, column_scratch] = &mut <[Scratch; 3]>::default();
    let mut entries = Vec::new();
    let rounding = choose_rounding(scores);
    ends.push(0);
    for rows in threads::split_into_blocks(0..scores.row_count(), 256) {
        let mut offsets = memory::allocate_zeroed(rows.len() + 1)?;
        scores.read_offsets(rows.start, offset_scratch, &mut offsets)?;
        for &[start, end] in offsets.array_windows() {
            let row_scores = scores.read_floats(start..end, rounding, score_scratch)?;
            let row_columns = columns.read_floats(start..end, Rounding::Nearest, column_scratch)?;
            entries.clear();
            entries.try_reserve(end - start)?;
            entries.extend(
                row_scores.iter().zip(row_columns).map(|(&score, &column)| (score + 0.0, column)),
            );
            if row_scores.iter().any(|score| score.is_nan()) {
                entries = vec![(f64::NAN, f64::NAN)];
            } else if entries.len() > k {
                entries.select_nth_unstable_by(k, |a, b| {
                    b.0.total_cmp(&a.0).then(a.1.total_cmp(&b.1))
                });
            }
            entries.iter().take(k).try_for_each(|entry| memory::push(&mut selected, entry.1))?;
            ends.push(selected.len() as i64);
        }
        interrupt::check_interrupt()?;
    }
    let mut column = make_float_column(selected);
    column.row_shape = make_list_shape(ends, Vec::new());
    Ok(column)
}
