//! Counts of negative and positive rows per score, computed by the same driver as label counts.

mod accumulator;
mod bin_table;
mod counts;
mod job;
mod partitions;
mod pivots;
mod pool;
mod quantizer;
mod split;
mod ties;

pub use accumulator::ScoreSelection;
pub use counts::{BinaryCounts, ScoreCounts};
pub use job::{ScoreJob, SortedScores};
pub use partitions::PartitionedRows;
pub use pool::CounterPool;
pub use quantizer::Quantizer;
