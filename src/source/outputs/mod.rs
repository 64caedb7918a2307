//! Conversion of model scores to predicted labels.
//!
//! The results are ordinary columns, usually decoded lazily one block at a time, so every consumer
//! of a `Column` accepts them.

mod argmax;
mod at_least;
mod scores;
mod sparse_top_k;
mod top_k;

pub use argmax::make_argmax_column;
pub use at_least::make_at_least_column;
pub use scores::stack_columns;
pub use sparse_top_k::select_sparse_top_k;
pub use top_k::make_top_k_column;
