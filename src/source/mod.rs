//! Input sources. Each converts blocks of its rows to codes for the counting driver.

mod block;
mod dense_indicators;
mod indicator_values;
mod indicators;
mod input;
mod label_sets;
mod labels;
mod one_hot;
pub mod outputs;
mod ragged;
pub mod samplewise;
mod scores;
mod selection;
mod sets;
pub mod spans;
pub mod synthetic_keys;

pub use block::{Block, LabelOutcome, Lists, Pairs, Reader, Source, SourceKind};
pub use indicators::{Indicators, find_column_index};
pub use input::{InputFormat, SourceInput, Wrapper};
pub use label_sets::LabelSets;
pub use labels::LabelSource;
pub use scores::ScoreSource;
pub use selection::{MultilabelMode, choose_source};
