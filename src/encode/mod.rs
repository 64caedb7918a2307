//! Dictionary encoding: maps labels to integer codes block by block, so that one counting loop
//! serves every label type.

mod composite_keys;
pub mod dense_range;
mod encoder;
mod groups;
mod interner;
mod label_policy;
mod ranks;
mod row_groups;
mod short_string_cache;
mod vocabulary;
mod weights;

pub use encoder::Encoder;
pub use groups::Groups;
pub use interner::{EncodeText, StringInterner};
pub use label_policy::{LabelPolicy, Missing};
pub use ranks::{invert, list_used_codes};
pub use row_groups::{RowGroups, sort_keys};
pub use vocabulary::{MAX_CODE_COUNT, Vocabulary};
pub use weights::Weights;
