//! The statistics of the release gate: two models on the same rows, by slice and by class.
//!
//! ```text
//! paired_rows: each row's tp, fn and fp for both models
//! sample:      the independent units (rows or clusters) of one slice or class
//! effects:     each unit's share of the difference between the scores
//! sign_flip:   the distribution of that difference if the models were exchangeable
//! bounds:      one-sided confidence bounds of the difference
//! comparison:  all of these for each slice or class, in parallel
//! ```

mod bounds;
mod comparison;
mod effects;
mod paired_rows;
mod sample;
mod sign_flip;

pub use comparison::{Comparer, ComparisonFamily, TestOptions};
pub use paired_rows::PairedRows;
