//! The `ignore=` and `missing=` options, which select the rows to exclude.

use crate::error::{Error, Result};
use crate::label::{self, Label, Union};

/// How to handle a missing label.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Missing {
    #[default]
    Raise,
    Drop,
    /// A row with a missing prediction is misclassified. A row with a missing true label is
    /// dropped.
    Wrong,
}

impl Missing {
    pub const ALL: [Self; 3] = [Self::Raise, Self::Drop, Self::Wrong];

    pub fn name(self) -> &'static str {
        ["raise", "drop", "wrong"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelPolicy {
    /// The labels to ignore, sorted.
    pub ignore: Vec<Label>,
    pub missing: Missing,
}

impl LabelPolicy {
    pub fn ignores(&self, label: &Label) -> bool {
        self.ignore.binary_search(label).is_ok()
    }

    /// Returns the options of two merged counts. A label that only one of them ignores is an
    /// error if `is_class` is true for it.
    pub fn merge(&self, other: &Self, is_class: impl Fn(&Label) -> bool) -> Result<Self> {
        let ignore = Union::new(&self.ignore, &other.ignore)?.labels;
        let is_conflict =
            |label: &&Label| self.ignores(label) != other.ignores(label) && is_class(label);
        if let Some(label) = ignore.iter().find(is_conflict) {
            return Err(Error::invalid(
                format!("{label} is ignored in one of the counts but a class in the other"),
                "count both with the same ignore=",
            ));
        }
        let missing = if self.missing == Missing::Raise { other.missing } else { self.missing };
        Ok(Self { ignore, missing })
    }

    /// Returns an error if `label`, passed as the parameter `name`, is in `ignore`.
    pub fn validate_class(&self, label: &Label, name: &str) -> Result<()> {
        if self.ignores(label) {
            let problem = format!("{label} is in both {name} and ignore");
            return Err(Error::invalid(
                problem,
                "an ignored label is never a class, so remove it from one of them",
            ));
        }
        Ok(())
    }

    /// Returns an error if `ignore` has only strings and `classes` are numbers, or the reverse.
    pub fn validate_label_kind(&self, classes: &[Label]) -> Result<()> {
        match self.ignore.first().map(Label::is_text) == self.ignore.last().map(Label::is_text) {
            true => label::validate_same_kind(&self.ignore, classes, "ignore and the labels"),
            false => Ok(()),
        }
    }
}
