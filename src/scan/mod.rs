//! Reading the requested columns of Parquet, CSV and JSON files, in batches.
//!
//! ```text
//! Scan::next_work_item   under a lock: a block of a large text file, row groups of a large
//!                        Parquet file, or a run of small files
//! WorkItem::next         on any thread: decode the next batch of that item into columns
//! ```
//!
//! The caller counts each batch and merges the counts in the order of the work items. The items
//! depend only on the files, so the thread count cannot change a result. Memory is O(threads).

mod batch;
mod cells;
mod convert;
mod csv;
mod decompress;
mod dialect;
mod json;
mod parquet;
mod request;
mod schedule;
mod syntax;
mod text_file;
mod tokens;

pub use batch::{Batch, BatchColumn, Segment};
pub use convert::IGNORED_TOKEN_LABEL;
pub use request::{ColumnRequest, FileRequest, Format, Role, ScanRequest, TextTypes, ValueKind};
pub use schedule::{Scan, WorkItem};
pub use tokens::{
    MAX_MISSING_TOKEN_BYTES, MISSING_MARKERS, Token, count_significant_digits, parse_identifier,
    parse_token,
};
