//! Choosing the block size of the counting loop, and when its accumulator is flushed.

use super::overrides::{CodePath, Environment};
use super::stats::InputStats;

/// Each block restarts the hardware prefetcher, which is a visible cost for short blocks. A short
/// input would spend more on allocating long blocks than they save.
const MIN_BLOCK_VALUES: usize = 1 << 12;
const MAX_BLOCK_VALUES: usize = 1 << 14;
/// A counter has 32 bits, and needs capacity for one more block.
const MAX_UNFLUSHED_ROWS: usize = 1 << 31;
const MAX_UNFLUSHED_ENTRIES: usize = 1 << 22;
/// The block size and the row cost under `FrequentFlushes` and `Threads`.
const FORCED_BLOCK_ROWS: usize = 5;
const FORCED_ROW_COST: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SchedulePlan {
    pub block_rows: usize,
    /// The accumulator is flushed after `flush_rows` rows, or at `flush_entries` sparse entries.
    pub flush_rows: usize,
    pub flush_entries: usize,
    /// The cost of one row, from which the number of threads is chosen.
    pub row_cost: usize,
}

#[inline(always)]
pub fn choose_schedule(stats: InputStats, environment: Environment) -> SchedulePlan {
    let InputStats { row_count, row_cost, multilabel, .. } = stats;
    let block_values = (row_count.saturating_mul(row_cost) / 16)
        .next_power_of_two()
        .clamp(MIN_BLOCK_VALUES, MAX_BLOCK_VALUES);
    let values_per_row = if multilabel { row_cost.max(1) } else { 1 };
    let (block_rows, flush_rows) = match environment.should_use(CodePath::FrequentFlushes, false) {
        true => (FORCED_BLOCK_ROWS, 1),
        false => ((block_values / values_per_row).max(1), MAX_UNFLUSHED_ROWS),
    };
    let forces_threads = environment.should_use(CodePath::Threads, false);
    SchedulePlan {
        block_rows,
        flush_rows,
        flush_entries: MAX_UNFLUSHED_ENTRIES,
        row_cost: if forces_threads { FORCED_ROW_COST } else { row_cost },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choose_schedule_never_overflows_a_counter_or_makes_empty_blocks() {
        for (row_count, row_cost) in [(0, 0), (100, 1), (1 << 40, 1), (1000, 1 << 20)] {
            let stats =
                InputStats { row_count, row_cost, multilabel: true, ..InputStats::default() };
            let plan = choose_schedule(stats, Environment::AVX2);
            assert!(plan.block_rows >= 1);
            assert!(plan.flush_rows + plan.block_rows <= u32::MAX as usize);
        }
    }
}
