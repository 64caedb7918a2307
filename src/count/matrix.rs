//! The state of a confusion matrix or slices: counts, and the options that apply to every batch.

use std::sync::Arc;

use super::batch_counter::{BatchCounter, ShardPool};
use super::counts::Counts;
use super::job::Job;
use super::state::{CountBatch, CountState};
use super::table::CellTable;
use super::tiered::TieredCounts;
use crate::column::Column;
use crate::encode::LabelPolicy;
use crate::error::{Error, Result};
use crate::kernel::counter::WeightedCounter;
use crate::label::{self, Label, LabelIndex};
use crate::memory;
use crate::source::{LabelSource, SourceKind, find_column_index};
use crate::threads::Threads;

#[derive(Clone, Debug, Default)]
pub struct MatrixOptions {
    /// The classes and their order, if they are fixed.
    pub labels: Option<Arc<[Label]>>,
    /// The column names of indicators, if they came from a data frame.
    pub names: Option<Arc<[Label]>>,
    pub policy: LabelPolicy,
    /// Whether a 2-D batch is a mask.
    pub masks: bool,
}

impl MatrixOptions {
    fn merge(&self, other: &Self, policy: LabelPolicy) -> Result<Self> {
        if self
            .labels
            .as_ref()
            .zip(other.labels.as_ref())
            .is_some_and(|(a, b)| !Arc::ptr_eq(a, b) && a != b)
        {
            return Err(Error::invalid(
                "matrices with different fixed labels cannot be merged",
                "count both with the same labels=",
            ));
        }
        Ok(Self {
            labels: self.labels.clone().or_else(|| other.labels.clone()),
            names: self.names.clone().or_else(|| other.names.clone()),
            policy,
            masks: self.masks || other.masks,
        })
    }
}

#[derive(Clone)]
pub struct Matrix {
    pub counts: TieredCounts<Counts>,
    pub options: MatrixOptions,
}

impl Matrix {
    pub fn new(counts: Counts, options: MatrixOptions) -> Result<Self> {
        Self { counts: TieredCounts::new(counts)?, options }.validate()
    }

    /// Rejects `options.labels` that cannot be classes of the counts.
    fn validate(self) -> Result<Self> {
        let labels = self.options.labels.as_deref().unwrap_or_default();
        let largest_tier = self.get_largest_tier();
        if largest_tier.kind == SourceKind::Indicators && !largest_tier.labels.is_empty() {
            labels.iter().try_for_each(|label| {
                find_column_index(label, largest_tier.labels.len()).map(drop)
            })?;
        } else if !self.options.policy.ignore.is_empty() && !largest_tier.kind.is_multilabel() {
            labels
                .iter()
                .try_for_each(|label| self.options.policy.validate_class(label, "labels"))?;
        }
        label::validate_same_kind(labels, &largest_tier.labels, "labels and the data")
            .map(|()| self)
    }

    fn get_largest_tier(&self) -> &Counts {
        self.counts
            .tiers()
            .iter()
            .max_by_key(|tier| tier.labels.len())
            .expect("tiers is never empty")
    }

    pub fn is_multilabel(&self) -> bool {
        self.counts.tiers()[0].kind.is_multilabel()
    }

    /// Returns the counts with their columns permuted from the order `names` to `target_names`.
    fn reorder_columns(
        &self,
        names: &[Label],
        target_names: &[Label],
    ) -> Result<TieredCounts<Counts>> {
        let index_by_name = LabelIndex::new(target_names)?;
        let find_column = |name: &Label| match index_by_name.find(name) {
            Some(index) if names.len() == target_names.len() => Ok(Label::Int(index as i64)),
            _ => {
                let problem = format!(
                    "counts with the columns {} cannot be merged with counts with the columns {}",
                    label::format_truncated_list(target_names, Label::to_string),
                    label::format_truncated_list(names, Label::to_string)
                );
                Err(Error::invalid(
                    problem,
                    "give them the same names, or pass arrays to match them by position",
                ))
            }
        };
        let columns = memory::try_collect(names.iter().map(find_column))?;
        let compacted = self.counts.compact()?;
        let counts = &compacted.tiers()[0];
        let entries = memory::collect(counts.entries())?;
        Counts::from_entries(
            counts.kind,
            counts.groups.clone(),
            &columns,
            entries,
            counts.is_weighted(),
        )
        .and_then(TieredCounts::new)
    }

    fn has_class(&self, label: &Label) -> bool {
        self.counts.tiers().iter().any(|tier| tier.labels.binary_search(label).is_ok())
    }
}

impl CountState for Matrix {
    type Counts = Counts;

    fn get_counts(&self) -> &TieredCounts<Counts> {
        &self.counts
    }

    fn with_counts(&self, counts: TieredCounts<Counts>) -> Self {
        Self { counts, options: self.options.clone() }
    }

    fn merge(&self, other: &Self) -> Result<Self> {
        let policy = self.options.policy.merge(&other.options.policy, |label| {
            !self.is_multilabel() && (self.has_class(label) || other.has_class(label))
        })?;
        let counts = match (&self.options.names, &other.options.names) {
            (Some(left_names), Some(right_names)) if left_names != right_names => {
                self.counts.merge(&other.reorder_columns(right_names, left_names)?)
            }
            _ => self.counts.merge(&other.counts),
        };
        Self { counts: counts?, options: self.options.merge(&other.options, policy)? }.validate()
    }
}

/// True and predicted labels.
#[derive(Clone)]
pub struct LabelBatch {
    pub job: Job,
    pub options: MatrixOptions,
}

impl CountBatch<Matrix> for LabelBatch {
    fn get_job(&self) -> &Job {
        &self.job
    }

    fn with_columns(&self, columns: Vec<Column>) -> Result<Self> {
        let policy = self.options.policy.clone();
        let make_source = |truth, pred| LabelSource::new(truth, pred, None, policy);
        Ok(Self {
            job: self.job.with_columns(columns, make_source)?.0,
            options: self.options.clone(),
        })
    }

    fn count(&self, threads: Threads) -> Result<Matrix> {
        Matrix::new(self.job.count(true, threads)?, self.options.clone())
    }

    /// The first labels decide the kind of all later ones, so a matrix without any accepts none.
    fn is_compatible(&self, matrix: &Matrix) -> bool {
        let (counts, source) = (matrix.get_largest_tier(), &self.job.source);
        let has_same_kind = match (counts.kind, source.kind()) {
            (SourceKind::Labels, SourceKind::Labels) => true,
            (SourceKind::Indicators, SourceKind::Indicators) => {
                source.width() == Some(counts.labels.len())
                    && self.options.names == matrix.options.names
            }
            _ => false,
        };
        has_same_kind
            && !counts.labels.is_empty()
            && counts.groups.width == self.job.keys.len()
            && self.options.policy == matrix.options.policy
            && self.options.policy.validate_label_kind(&counts.labels).is_ok()
            && self.options.masks <= matrix.options.masks
    }

    fn make_counter(&self, matrix: &Matrix) -> Result<Box<dyn BatchCounter<Counts>>> {
        let Counts { kind, ref labels, .. } = *matrix.get_largest_tier();
        let (job, label) = (&self.job, labels[0].clone());
        Ok(match job.weight {
            None => Box::new(ShardPool::new(job, label, move |stats| {
                CellTable::<u32>::new(kind, stats)
            })?),
            Some(_) => Box::new(ShardPool::new(job, label, move |stats| {
                CellTable::<WeightedCounter>::new(kind, stats)
            })?),
        })
    }
}
