//! A truth or prediction argument, before a source is chosen for it.

use std::any::Any;
use std::sync::Arc;

use super::block::Source;
use crate::column::Column;
use crate::encode::LabelPolicy;
use crate::error::{Argument, Error, ErrorKind, Result};
use crate::label::Label;

#[derive(Clone)]
pub struct SourceInput {
    pub values: Column,
    pub format: InputFormat,
}

#[derive(Clone)]
pub enum InputFormat {
    Unwrapped,
    /// A dense array that is known to be indicators.
    Indicators,
    /// A CSR matrix: its shape, and the column index of each stored value.
    Sparse([usize; 2], Box<Column>),
    Wrapped(Arc<dyn Wrapper>),
}

/// An input format that the caller selects explicitly, such as `label_sets` or `spans`.
pub trait Wrapper: Any + Send + Sync {
    /// Builds the source. Every wrapper in `inputs` has the same type as `self`. `column_names` are
    /// the column names of a matrix input.
    fn make_source(
        &self,
        inputs: &[SourceInput],
        policy: &LabelPolicy,
        column_names: &[Label],
    ) -> Result<Arc<dyn Source>>;
}

impl SourceInput {
    pub fn as_unwrapped(&self) -> Option<&Column> {
        matches!(self.format, InputFormat::Unwrapped).then_some(&self.values)
    }

    pub fn wrapper(&self) -> Option<&dyn Wrapper> {
        if let InputFormat::Wrapped(wrapper) = &self.format { Some(&**wrapper) } else { None }
    }

    pub fn wrapped_as<W: Wrapper>(&self) -> Option<&W> {
        (self.wrapper()? as &dyn Any).downcast_ref()
    }

    /// Returns the shape. The shape of ragged input is `[row_count]`.
    pub fn shape(&self) -> Vec<usize> {
        match self.format {
            InputFormat::Sparse(shape, _) => shape.to_vec(),
            _ if self.values.is_ragged() => vec![self.values.row_count()],
            _ => self.values.dimensions().to_vec(),
        }
    }
}

pub(super) fn make_ragged_rows_error(name: Argument) -> Error {
    Error::from_kind(
        ErrorKind::Ragged,
        format!("{name} has rows of different lengths"),
        "wrap it in fbeta.label_sets if each row is a set of labels or in fbeta.spans if each is \
         a sentence's entity tags, or pass multilabel=False to compare rows element by element",
    )
}
