//! `fbeta.spans`: entity-level scoring of sentences. Two entities match only if their type, start
//! and end are all equal.

mod bounds;
mod scheme;
mod sentences;
mod tags;

use std::sync::Arc;

pub use scheme::Scheme;
use sentences::Sentences;
pub use sentences::Tagging;

use super::block::{Reader, Source, SourceKind};
use super::input::{SourceInput, Wrapper};
use crate::column::{Column, make_shape_mismatch_error};
use crate::encode::LabelPolicy;
use crate::error::{Error, Result};
use crate::label::Label;
use crate::strategy::FastPaths;

pub struct Spans {
    pub tagging: Tagging,
    /// The start and end of each entity, if the values are entity types rather than tags.
    pub bounds: Option<[Column; 2]>,
}

struct SpanSource {
    /// Truth, prediction, and optionally another model's prediction, whose missing values also
    /// apply to the first.
    sentences: Vec<Sentences>,
    policy: LabelPolicy,
}

impl Wrapper for Spans {
    /// An unwrapped input is read with the tagging options of `self`.
    fn make_source(
        &self,
        inputs: &[SourceInput],
        policy: &LabelPolicy,
        _: &[Label],
    ) -> Result<Arc<dyn Source>> {
        let names =
            inputs.iter().find_map(|input| input.wrapped_as::<Self>()?.tagging.names.clone());
        let to_sentences = |input: &SourceInput| {
            let wrapper = input.wrapped_as::<Self>();
            if wrapper.is_none() && input.as_unwrapped().is_none() {
                let problem = format!(
                    "{} is not sentences, but another input is wrapped in fbeta.spans",
                    input.values.name
                );
                return Err(Error::invalid(problem, "wrap both in fbeta.spans"));
            }
            let mut tagging = wrapper.unwrap_or(self).tagging.clone();
            tagging.names = tagging.names.or_else(|| names.clone());
            Ok(Sentences {
                values: input.values.clone(),
                bounds: wrapper.and_then(|wrapper| wrapper.bounds.clone()),
                tagging,
            })
        };
        let sentences = inputs.iter().map(to_sentences).collect::<Result<Vec<_>>>()?;
        let (truth, has_bounds) =
            (&sentences[0].values, sentences.iter().any(|column| column.bounds.is_some()));
        for Sentences { values, bounds, .. } in &sentences {
            if values.row_count() != truth.row_count() {
                return Err(make_shape_mismatch_error(
                    (truth.name, &[truth.row_count()]),
                    (values.name, &[values.row_count()]),
                ));
            } else if !values.is_all_null() && values.dimensions().len() != 2 && !values.is_ragged()
            {
                let problem = format!("{} must have a row of tags for each sentence", values.name);
                return Err(Error::invalid(
                    problem,
                    "wrap a single sentence as [tags], and wrap token logits in \
                     fbeta.argmax(logits, -1)",
                ));
            } else if has_bounds && bounds.is_none() && values.len > 0 {
                return Err(Error::invalid(
                    format!(
                        "{} has tags, but another input has rows of (start, end, type)",
                        values.name
                    ),
                    "pass all inputs in one form",
                ));
            }
        }
        Ok(Arc::new(SpanSource { sentences, policy: policy.clone() }))
    }
}

impl Source for SpanSource {
    fn kind(&self) -> SourceKind {
        SourceKind::Multisets
    }

    fn columns(&self) -> Vec<&Column> {
        self.sentences.iter().map(|column| &column.values).collect()
    }

    fn row_count(&self) -> usize {
        self.sentences[0].values.row_count()
    }

    fn estimate_row_cost(&self, _: FastPaths) -> usize {
        4 + self
            .columns()
            .iter()
            .map(|column| {
                column.len.saturating_mul(1 + column.read_cost()) / self.row_count().max(1)
            })
            .max()
            .unwrap_or(0)
    }

    fn make_reader(&self, _: FastPaths) -> Result<Box<dyn Reader + '_>> {
        Ok(match self.sentences.iter().any(|column| column.bounds.is_some()) {
            true => Box::new(bounds::BoundsReader::new(&self.sentences, &self.policy)),
            false => Box::new(tags::TagReader::new(&self.sentences, &self.policy)?),
        })
    }
}
