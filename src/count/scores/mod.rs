//! Counts of negative and positive rows per score, computed by the same driver as label counts.

mod accumulator;
mod bin_counter;
mod bin_table;
mod counts;
mod grouped_counter;
mod grouped_counts;
mod grouped_rows;
mod job;
mod partitions;
mod pivots;
mod quantizer;
mod state;
mod ties;

pub use accumulator::ScoreSelection;
pub use counts::{BinaryCounts, ScoreCounts};
pub use grouped_counter::count_by_group;
pub use grouped_counts::GroupedScoreCounts;
pub use grouped_rows::{GroupRows, RowChunk, RowsByGroup};
pub use job::{ScoreJob, SortedScores};
pub use partitions::PartitionedRows;
pub use quantizer::Quantizer;
pub use state::{GroupedScoreBatch, ScoreBatch, ScoreState};
