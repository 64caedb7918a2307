//! The state of score counts, with or without groups, and the batches that are added to it.

use super::counts::ScoreCounts;
use super::grouped_counter::{GroupedCounter, count_by_group};
use super::grouped_counts::GroupedScoreCounts;
use super::job::ScoreJob;
use crate::column::Column;
use crate::count::batch_counter::BatchCounter;
use crate::count::job::Job;
use crate::count::merge::Merge;
use crate::count::state::{CountBatch, CountState};
use crate::count::tiered::TieredCounts;
use crate::encode::LabelPolicy;
use crate::error::Result;
use crate::label::Label;
use crate::threads::Threads;

pub struct ScoreState<T> {
    pub counts: TieredCounts<T>,
    pub policy: LabelPolicy,
}

/// Counts that have a positive and a negative label, which are those of the `ScoreCounts`.
impl AsRef<ScoreCounts> for ScoreCounts {
    fn as_ref(&self) -> &ScoreCounts {
        self
    }
}

impl AsRef<ScoreCounts> for GroupedScoreCounts {
    fn as_ref(&self) -> &ScoreCounts {
        &self.template
    }
}

impl<T: Merge + AsRef<ScoreCounts>> ScoreState<T> {
    pub fn new(counts: T, policy: LabelPolicy) -> Result<Self> {
        Ok(Self { counts: TieredCounts::new(counts)?, policy })
    }

    pub fn get_positive_label(&self) -> &Label {
        &T::as_ref(&self.counts.tiers()[0]).positive_label
    }

    fn find_negative_label(&self) -> Option<&Label> {
        self.counts.tiers().iter().find_map(|tier| T::as_ref(tier).negative_label.as_ref())
    }

    fn has_class(&self, label: &Label) -> bool {
        self.get_positive_label() == label || self.find_negative_label() == Some(label)
    }

    /// Returns bounded counts with the labels of this state and no rows.
    fn make_empty_counts(&self) -> ScoreCounts {
        let mut empty_counts = ScoreCounts::empty(self.get_positive_label().clone(), true);
        empty_counts.negative_label = self.find_negative_label().cloned();
        empty_counts
    }

    /// The first negative row decides the negative label, so a state without one accepts no job.
    fn accepts_job(&self, job: &ScoreJob) -> bool {
        self.find_negative_label().is_some()
            && *self.get_positive_label() == job.scores.positive_label
            && self.policy == job.scores.policy
    }
}

impl<T: Merge + AsRef<ScoreCounts>> CountState for ScoreState<T> {
    type Counts = T;

    fn get_counts(&self) -> &TieredCounts<T> {
        &self.counts
    }

    fn with_counts(&self, counts: TieredCounts<T>) -> Self {
        Self { counts, policy: self.policy.clone() }
    }

    fn merge(&self, other: &Self) -> Result<Self> {
        let counts = self.counts.merge(&other.counts)?;
        let is_class = |label: &Label| self.has_class(label) || other.has_class(label);
        Ok(Self { counts, policy: self.policy.merge(&other.policy, is_class)? })
    }
}

/// True labels and scores.
pub struct ScoreBatch(pub ScoreJob);

impl CountBatch<ScoreState<ScoreCounts>> for ScoreBatch {
    fn get_job(&self) -> &Job {
        &self.0.job
    }

    fn with_columns(&self, columns: Vec<Column>) -> Result<Self> {
        self.0.with_columns(columns).map(Self)
    }

    fn count(&self, threads: Threads) -> Result<ScoreState<ScoreCounts>> {
        ScoreState::new(self.0.count_bounded(threads)?, self.0.scores.policy.clone())
    }

    fn is_compatible(&self, state: &ScoreState<ScoreCounts>) -> bool {
        state.accepts_job(&self.0)
    }

    fn make_counter(
        &self,
        state: &ScoreState<ScoreCounts>,
    ) -> Result<Box<dyn BatchCounter<ScoreCounts>>> {
        self.0.make_batch_counter(state.make_empty_counts())
    }
}

/// True labels, scores and keys.
pub struct GroupedScoreBatch {
    pub score_job: ScoreJob,
    /// The budget of bins, or `None` to keep every distinct score.
    pub max_total_bins: Option<usize>,
    /// The threads that may merge buffered rows, however many read this batch.
    pub flush_threads: Threads,
}

impl CountBatch<ScoreState<GroupedScoreCounts>> for GroupedScoreBatch {
    fn get_job(&self) -> &Job {
        &self.score_job.job
    }

    fn with_columns(&self, columns: Vec<Column>) -> Result<Self> {
        Ok(Self { score_job: self.score_job.with_columns(columns)?, ..*self })
    }

    fn count(&self, threads: Threads) -> Result<ScoreState<GroupedScoreCounts>> {
        let ScoreJob { job, scores, .. } = &self.score_job;
        let template =
            ScoreCounts::empty(scores.positive_label.clone(), self.max_total_bins.is_some());
        let max_total_bins = self.max_total_bins.unwrap_or(usize::MAX);
        let empty_counts = GroupedScoreCounts::empty(template, job.keys.len(), max_total_bins);
        ScoreState::new(count_by_group(job, empty_counts, threads)?, scores.policy.clone())
    }

    fn is_compatible(&self, state: &ScoreState<GroupedScoreCounts>) -> bool {
        state.accepts_job(&self.score_job)
            && state.counts.tiers()[0].groups.width == self.get_job().keys.len()
    }

    fn make_counter(
        &self,
        state: &ScoreState<GroupedScoreCounts>,
    ) -> Result<Box<dyn BatchCounter<GroupedScoreCounts>>> {
        let mut empty_counts = state.counts.tiers()[0].empty_like();
        empty_counts.template = state.make_empty_counts();
        Ok(Box::new(GroupedCounter::new(empty_counts, self.flush_threads)))
    }
}
