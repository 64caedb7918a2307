//! Arrays of the Arrow C data interface as columns, without copying.

mod buffers;
mod view;

pub use view::{ArrowColumn, ColumnViewBuilder, KeyType};
