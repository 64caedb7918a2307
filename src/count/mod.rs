//! Counting: the driver, the accumulators that it fills, and the counts that they produce.

mod accumulator;
mod batch_counter;
mod cell;
mod class_sums;
mod counts;
mod driver;
mod grouping;
mod job;
pub mod matrix;
mod merge;
pub mod online;
pub mod scores;
pub mod serialization;
mod shard;
mod state;
mod table;
mod tiered;
mod weighted_count;

pub use batch_counter::{BatchCounter, BatchMode};
pub use cell::{Cell, SENTINEL_CODE};
pub use class_sums::{ClassStats, ClassSums};
pub use counts::Counts;
pub use grouping::PresentClassFinder;
pub use job::Job;
pub use merge::Merge;
pub use state::{CountBatch, CountState};
pub use tiered::TieredCounts;
pub use weighted_count::{Totals, WeightedCount, WeightedCounts};
