//! Choosing how to count. Each decision is a pure function of `InputStats`, in a separate file.
//!
//! Every choice gives the same counts. Tests force each one on small input through `Overrides`,
//! and read from the `Trace` which ones were used. The `choose_` functions are inlined, since
//! several run once for each block of rows.

mod encoding;
mod fast_paths;
mod layout;
mod overrides;
mod schedule;
mod scores;
mod stats;

pub use encoding::{EncodingPlan, choose_encoding};
pub use fast_paths::{FastPath, FastPaths, choose_fast_paths};
pub use layout::{
    Layout, MIN_ENCODED_ROWS, MIN_EXPECTED_LABELS, TablePlan, choose_table, choose_table_row_count,
};
pub use overrides::{CODE_PATH_NAMES, CodePath, Environment, Overrides, Trace};
pub use schedule::{SchedulePlan, choose_schedule};
pub use scores::{
    ScoreMethod, choose_buffered_row_count, choose_partition_count, choose_score_method,
    should_count_by_pivots,
};
pub use stats::InputStats;
