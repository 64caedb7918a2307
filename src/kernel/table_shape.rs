//! The memory layout of a counter table.

/// A table has `table_row_count` table rows per group, and one slot per code in each table row. A
/// slot has `1 << log2_replicas` adjacent counters. Consecutive input rows use them round-robin,
/// which avoids a store-to-load dependency between rows that update the same slot.
#[derive(Clone, Copy, Debug)]
pub struct TableShape {
    /// One more than the greatest code.
    pub code_count: u32,
    pub table_row_count: u32,
    pub log2_replicas: u32,
}

impl TableShape {
    /// Returns the index of the counter that `input_row` updates. `table_row` is numbered
    /// consecutively across groups.
    #[inline(always)]
    pub fn compute_counter_index(self, table_row: u32, code: u32, input_row: usize) -> u32 {
        let replica_index = input_row as u32 & ((1 << self.log2_replicas) - 1);
        ((table_row * self.code_count + code) << self.log2_replicas) | replica_index
    }

    /// Returns whether each slot has at least four replicas, so that any four consecutive input
    /// rows have distinct counters.
    #[inline(always)]
    pub fn has_four_replicas(self) -> bool {
        self.log2_replicas >= 2
    }
}
