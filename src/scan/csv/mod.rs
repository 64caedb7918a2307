//! CSV and TSV, as RFC 4180 defines them.
//!
//! Beyond the RFC, lines may end in CR, LF or both; spaces may surround a quoted field; and a quote
//! inside an unquoted field is an ordinary character. Each file has one dialect: `header` finds its
//! delimiter and row names, `quoting` its escapes, and `sample` its notation of values.

mod header;
mod quoting;
mod records;
mod sample;
mod tokenizer;

pub(super) use header::{Header, find_header};
pub(super) use quoting::QuotingDetector;
pub(super) use records::{parse_block, trim_empty_rows};
pub(super) use sample::SAMPLE_BYTES;
pub(super) use tokenizer::find_last_boundary;
