//! Scores for each group of grouped counts.
//!
//! ```text
//! for each group:
//!     accumulate tp, fn and fp from the group's cells
//!     score the classes that are present, and reset their sums
//!     average, counting absent classes of a fixed selection as zero_division
//! ```
//!
//! Cost: O(cells), not O(groups * classes), unless every class is scored in every group.

use std::ops::Range;

use super::average::{AbsentClasses, Average};
use super::request::{Averaging, Context, Plan, Request, WithUndefinedClasses};
use crate::count::{ClassStats, Counts, PresentClassFinder, WeightedCount};
use crate::error::{Error, Result};
use crate::label::{self, Label};
use crate::source::SourceKind;
use crate::threads::{Threads, Work, Worker};
use crate::{interrupt, memory};

/// Maximum number of groups that are reported as having an undefined score.
const MAX_REPORTED_GROUPS: usize = 10;
/// A fixed selection of up to this many classes is scored in full in each group, so that rounding
/// matches `Request::score`.
const MAX_DENSE_CLASS_COUNT: usize = 128;

/// The first groups that have an undefined score to report, each with its undefined classes.
pub type UndefinedGroups = Vec<(usize, Vec<Label>)>;

#[derive(Default)]
struct GroupScores {
    scores: Vec<f64>,
    /// The first groups with an undefined score.
    undefined: Vec<usize>,
}

/// Returns the average of each group, or with `by_class` the score of each selected class in each
/// group. A group without weight scores NaN.
pub fn score_groups(
    counts: &Counts,
    request: &Request,
    context: Context,
    by_class: bool,
    threads: Threads,
) -> Result<(Vec<f64>, UndefinedGroups)> {
    let GroupScores { scores, undefined } = match make_shared_plan(request, context)? {
        Some(plan) => score_with_shared_plan(counts, &plan, by_class, threads)?,
        None => score_groups_separately(counts, request, context)?,
    };
    let list_undefined_classes = |group| {
        Ok((group, score_single_group(counts, group, request, context)?.1.unwrap_or_default()))
    };
    let reported = undefined.into_iter().filter(|_| request.reports_undefined);
    Ok((scores, reported.map(list_undefined_classes).collect::<Result<_>>()?))
}

/// Returns the score of `group`, independently of all other groups.
fn score_single_group(
    counts: &Counts,
    group: usize,
    request: &Request,
    context: Context,
) -> Result<WithUndefinedClasses<f64>> {
    let sums = counts.select_group(group)?.compute_class_sums()?;
    if !sums.totals.any_weight {
        return Ok((f64::NAN, None));
    }
    request.score(&sums, context).map_err(|error| match error {
        Error::Invalid(detail) => {
            let key = label::format_truncated_list(counts.groups.get(group), Label::to_string);
            Error::from_kind(
                detail.kind,
                format!("in the group {key}, {}", detail.problem),
                detail.remedy,
            )
        }
        other => other,
    })
}

/// Returns a plan for all groups, or `None` if `request` may be invalid for only some of them.
fn make_shared_plan(request: &Request, context: Context) -> Result<Option<Plan>> {
    match request.make_plan(context) {
        Ok(plan)
            if !plan.fixed
                && let Average::Given(weights) = &plan.scoring.average
                && weights.contains(&0.0) =>
        {
            Ok(None)
        }
        Err(Error::Invalid(_))
            if request.average == Averaging::Binary || request.class_weight.is_some() =>
        {
            Ok(None)
        }
        plan => plan.map(Some),
    }
}

/// Scores each group with a separate plan.
fn score_groups_separately(
    counts: &Counts,
    request: &Request,
    context: Context,
) -> Result<GroupScores> {
    let mut result = GroupScores::default();
    for group in 0..counts.groups.count() {
        let (score, undefined) = score_single_group(counts, group, request, context)?;
        result.record_undefined(group, undefined.is_some());
        memory::push(&mut result.scores, score)?;
        interrupt::check_interrupt_periodically(64 * group + 63)?;
    }
    // Validate against all classes: groups with one class each accept a mistyped `pos_label`.
    if request.average == Averaging::Binary {
        request.validate_pos_label(context)?;
    }
    Ok(result)
}

impl GroupScores {
    fn record_undefined(&mut self, group: usize, is_undefined: bool) {
        if is_undefined && self.undefined.len() < MAX_REPORTED_GROUPS {
            self.undefined.push(group);
        }
    }
}

/// Scores all groups under one `plan`.
fn score_with_shared_plan(
    counts: &Counts,
    plan: &Plan,
    by_class: bool,
    threads: Threads,
) -> Result<GroupScores> {
    let ((scored_count, scored_indices), group_count) =
        (plan.find_class_indices(&counts.labels)?, counts.groups.count());
    let is_dense = by_class
        || (plan.fixed
            && scored_count <= MAX_DENSE_CLASS_COUNT
            && counts.kind != SourceKind::Samplewise);
    let all_scored = AbsentClasses {
        class_count: scored_count,
        weight: if let Average::Given(weights) = &plan.scoring.average {
            weights.iter().sum()
        } else {
            0.0
        },
    };
    drop(memory::allocate_with_capacity::<f64>(group_count.saturating_mul(if by_class {
        scored_count
    } else {
        1
    }))?);
    let make_worker = || {
        let sums = memory::collect((0..3 * counts.labels.len()).map(|_| WeightedCount::default()))?;
        let (present, (class_stats, scores, result)) =
            (PresentClassFinder::new(counts)?, Default::default());
        Ok(GroupScorer {
            counts,
            plan,
            scored_indices: &scored_indices,
            all_scored,
            is_dense,
            by_class,
            sums,
            present,
            class_stats,
            scores,
            result,
        })
    };
    let items_per_group =
        counts.entries().len() / group_count.max(1) + if is_dense { scored_count } else { 0 };
    threads.fold(
        Work::new(group_count, 16 + 8 * items_per_group, true),
        make_worker,
        |mut merged, shard: GroupScores| {
            merged.scores.try_reserve(shard.scores.len())?;
            merged.scores.extend(shard.scores);
            shard.undefined.into_iter().for_each(|group| merged.record_undefined(group, true));
            Ok(merged)
        },
    )
}

struct GroupScorer<'a> {
    counts: &'a Counts,
    plan: &'a Plan,
    /// The index of each class among the scored classes.
    scored_indices: &'a [Option<usize>],
    /// The number and total weight of all scored classes.
    all_scored: AbsentClasses,
    /// Whether `class_stats` has an element for every scored class, including absent ones.
    is_dense: bool,
    by_class: bool,
    /// One group's three sums for each class, all zero between groups.
    sums: Vec<WeightedCount>,
    present: PresentClassFinder,
    class_stats: Vec<(usize, ClassStats)>,
    scores: Vec<f64>,
    result: GroupScores,
}

impl GroupScorer<'_> {
    /// Fills `class_stats` for the scored classes from the cells in `entries`.
    #[inline(always)]
    fn collect_class_stats(&mut self, entries: Range<usize>) -> Result<()> {
        let Self { counts, sums, class_stats, .. } = self;
        for (cell, count) in counts.entries_in(entries.clone()) {
            cell.for_each_sum_index(|slot| sums[slot] = sums[slot] + count);
        }
        let present = self.present.find_classes(counts, entries);
        class_stats.clear();
        class_stats.try_reserve(if self.is_dense {
            self.all_scored.class_count
        } else {
            present.len()
        })?;
        class_stats.extend(
            (0..if self.is_dense { self.all_scored.class_count } else { 0 })
                .map(|index| (index, ClassStats::default())),
        );
        for &class in present {
            let stats = ClassStats::from_weighted_counts(std::mem::take(
                &mut sums.as_chunks_mut::<3>().0[class],
            ));
            match self.scored_indices[class] {
                _ if !(stats.predicted.is_finite() && stats.support.is_finite()) => {
                    return Err(Error::weight_overflow());
                }
                Some(index) if self.is_dense => class_stats[index].1 = stats,
                Some(index) => class_stats.push((index, stats)),
                None => {}
            }
        }
        Ok(())
    }

    fn compute_mean(&mut self, entries: Range<usize>) -> Result<(f64, bool)> {
        let (counts, scoring) = (self.counts, &self.plan.scoring);
        if counts.kind == SourceKind::Samplewise {
            let rows = counts.entries_in(entries).filter_map(|(cell, count)| {
                Some((&counts.labels[cell.class_indices().next()?], count))
            });
            return scoring.compute_samplewise_mean(rows, &mut self.scores);
        }
        self.collect_class_stats(entries)?;
        let mut absent = if self.plan.fixed {
            self.all_scored
        } else {
            return scoring.compute_mean(self.class_stats.iter().copied(), &mut self.scores);
        };
        absent.class_count -= self.class_stats.len();
        if let Average::Given(weights) = &scoring.average {
            absent.weight -= self.class_stats.iter().map(|&(index, _)| weights[index]).sum::<f64>();
        }
        scoring.compute_mean_with_absent(self.class_stats.iter().copied(), absent, &mut self.scores)
    }
}

impl Worker for GroupScorer<'_> {
    type Output = GroupScores;

    fn process(&mut self, groups: Range<usize>) -> Result<()> {
        let (counts, scoring) = (self.counts, &self.plan.scoring);
        self.result.scores.try_reserve(
            groups.len() * if self.by_class { self.all_scored.class_count } else { 1 },
        )?;
        for (group, entries) in groups.clone().zip(counts.iter_group_ranges(groups)) {
            let any_weight = counts.compute_totals_in(entries.clone()).any_weight;
            if self.by_class {
                self.collect_class_stats(entries)?;
                let scores = self.class_stats.iter().map(|&(index, stats)| {
                    if any_weight { scoring.score_class(index, stats) } else { Some(f64::NAN) }
                });
                self.result.record_undefined(group, scores.clone().any(|score| score.is_none()));
                self.result
                    .scores
                    .extend(scores.map(|score| score.unwrap_or(scoring.zero_division_value)));
            } else {
                let (score, undefined) =
                    if any_weight { self.compute_mean(entries)? } else { (f64::NAN, false) };
                self.result.scores.push(score);
                self.result.record_undefined(group, undefined);
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<GroupScores> {
        Ok(self.result)
    }
}
