//! Matching the rows of several tables by id: a full outer hash join that also finds repeated ids.

mod earlier_rows;
mod hash_join;
mod id_batch;
mod id_types;
mod ids;
mod packed_column;

pub use hash_join::{Join, NO_ROW};
pub use id_batch::{IdBatch, join_tables};
pub use ids::Ids;
pub use packed_column::PackedColumn;
