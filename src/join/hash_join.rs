//! A hash join over the ids of all tables, concatenated.
//!
//! ```text
//! for each row: find an earlier row with the same id (`earlier_rows.rs`)
//! for each row: if it has none, it starts a joined row; else it joins that of the earlier row
//! ```
//!
//! Cost: expected O(rows).

use super::earlier_rows::find_earlier_rows;
use super::ids::Ids;
use crate::error::{Error, Result};
use crate::kernel::prefetch::prefetch_element;
use crate::threads::Threads;
use crate::{interrupt, memory};

/// The row of a table that lacks an id.
pub const NO_ROW: u32 = u32::MAX;
/// How many rows ahead the slot of a joined row is prefetched.
const PREFETCH_ROWS: usize = 32;

/// One joined row for each distinct id, in order of first occurrence.
pub struct Join {
    /// For each table, its first row with the id of each joined row, or `NO_ROW`.
    pub rows: Vec<Vec<u32>>,
    /// For each table, `[row, joined row]` for each row that repeats an id of that table.
    pub duplicates: Vec<Vec<[u32; 2]>>,
}

impl Join {
    /// Joins tables with `row_counts` rows, whose ids are consecutive in `ids`.
    pub fn new(ids: &Ids, row_counts: &[usize], threads: Threads) -> Result<Self> {
        if ids.row_count() >= NO_ROW as usize / 2 {
            return Err(Error::invalid(
                "the tables have over 2 billion rows, the limit of a join",
                "join them in a query engine",
            ));
        }
        let mut joined_rows = find_earlier_rows(ids, row_counts, threads)?;
        // The rows before the first repeated id are their own joined rows.
        let distinct_count =
            (0..).zip(&joined_rows).take_while(|(row, earlier_row)| row == *earlier_row).count();
        let mut joined_row_count = distinct_count as u32;
        for row in distinct_count..joined_rows.len() {
            interrupt::check_interrupt_periodically(row)?;
            let earlier_row = joined_rows[row] as usize;
            if earlier_row >= distinct_count {
                joined_rows[row] =
                    if earlier_row == row { joined_row_count } else { joined_rows[earlier_row] };
                joined_row_count += u32::from(earlier_row == row);
            }
        }
        let (mut join, mut start) = (Self { rows: Vec::new(), duplicates: Vec::new() }, 0);
        for &row_count in row_counts {
            let mut rows = memory::collect((0..joined_row_count).map(|_| NO_ROW))?;
            let mut duplicates = Vec::new();
            for (row, &joined_row) in (0..).zip(&joined_rows[start..start + row_count]) {
                interrupt::check_interrupt_periodically(row as usize)?;
                let later_row =
                    joined_rows.get(start + row as usize + PREFETCH_ROWS).copied().unwrap_or(0);
                prefetch_element(&rows, later_row as usize);
                match &mut rows[joined_row as usize] {
                    slot @ &mut NO_ROW => *slot = row,
                    _ => memory::push(&mut duplicates, [row, joined_row])?,
                }
            }
            join.rows.push(rows);
            join.duplicates.push(duplicates);
            start += row_count;
        }
        Ok(join)
    }
}
