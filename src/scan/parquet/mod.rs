//! Parquet. The `parquet` crate reads the footer and decompresses the pages.
//!
//! Columns of numbers or strings, and lists of them, are decoded by `PageDecoder`, which keeps
//! dictionary indices as they are. Every other type goes through the crate's Arrow reader.

mod arrow_reader;
mod file;
mod hybrid_decoder;
mod page_decoder;
mod page_source;
mod range_index;
mod schema;

pub use file::ParquetFile;
