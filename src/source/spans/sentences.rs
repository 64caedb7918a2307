//! The sentences of one input, and the options for parsing their tags.

use std::sync::Arc;

use super::scheme::Scheme;
use crate::column::Column;
use crate::label::Label;

pub struct Sentences {
    /// One tag per position, or one type per entity if `bounds` is set.
    pub values: Column,
    /// Each entity's start and end.
    pub bounds: Option<[Column; 2]>,
    pub tagging: Tagging,
}

#[derive(Clone)]
pub struct Tagging {
    pub scheme: Scheme,
    /// Whether a tag has its prefix last, as `PER-B` does.
    pub suffix: bool,
    /// The tag of each id, sorted by id.
    pub names: Option<Arc<[(Label, Label)]>>,
}

impl Tagging {
    /// Returns the tag of `value` if it is an id in `names`, and otherwise `value` itself.
    pub fn resolve_tag(&self, value: Label) -> Label {
        let names = self.names.as_deref().unwrap_or_default();
        names
            .binary_search_by_key(&&value, |entry| &entry.0)
            .map_or(value.clone(), |index| names[index].1.clone())
    }
}
