//! CSV and TSV, as RFC 4180 defines them.
//!
//! Beyond the RFC, lines may end in CR, LF or both; spaces may surround a quoted field; and a quote
//! inside an unquoted field is an ordinary character.

mod header;
mod records;
mod tokenizer;

pub(super) use header::{Header, find_header};
pub(super) use records::parse_block;
pub use tokenizer::check_tokenizers_agree;
pub(super) use tokenizer::find_last_boundary;
