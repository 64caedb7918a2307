//! Comparing two models on each slice or each class, in parallel.
//!
//! ```text
//! for each slice or class:
//!     keep the scored classes: those given, or else those of its true rows
//!     if neither model has a true positive: score the share of rows without a false positive
//!     merge the rows of each cluster
//!     compute the scores, their bounds, and the statistic and distribution of a sign-flip test
//! ```
//!
//! Cost: O(entries log entries) for all slices together. No step depends on the thread count.

use super::bounds::{compute_bounds, compute_unseen_count};
use super::effects::SampleScoring;
use super::paired_rows::{Entry, FN, PairedRows, TP};
use super::sample::{RowWeights, Sample, Unit, get_support};
use super::sign_flip::{SignFlipDistribution, TailGrid};
use crate::count::ClassStats;
use crate::error::Result;
use crate::kernel::sort;
use crate::label::Label;
use crate::memory;
use crate::metric::average::{AbsentClasses, Average, Measures, Scoring};
use crate::metric::formula::{Beta, Measure};
use crate::metric::request::Plan;
use crate::source::{SourceKind, samplewise};
use crate::threads::Threads;

/// The comparisons are divided into at most this many tasks, each with its own `TailGrid`.
const MAX_TASK_COUNT: usize = 256;
/// The cost of one row and of one comparison, as a `Work::row_cost`.
const ROW_COST: usize = 16;
const COMPARISON_COST: usize = 1 << 14;

/// The score of a single class that represents a share of rows.
const SHARE_SCORING: Scoring = Scoring {
    measures: Measures::All(Measure::F(Beta::RECALL)),
    average: Average::Macro,
    zero_division_value: f64::NAN,
};

#[derive(Clone, Copy)]
pub struct TestOptions {
    pub margin: f64,
    /// The normal quantile of the confidence.
    pub z_score: f64,
    /// A comparison with fewer rows has bounds, but no test.
    pub min_rows: f64,
}

#[derive(Clone, Copy)]
pub struct Comparison {
    pub row_count: f64,
    pub scores: [f64; 2],
    pub bounds: [f64; 2],
    /// See `Effects::compute_drop_statistic`. It and `p_value` are NaN if there was no test.
    pub statistic: f64,
    pub p_value: f64,
    /// Whether `scores` are the share of rows without a false positive.
    pub is_false_positive_share: bool,
}

/// Comparisons, and the null distributions of those that were tested.
#[derive(Default)]
pub struct ComparisonFamily {
    pub comparisons: Vec<Comparison>,
    pub tails: TailGrid,
}

pub struct Comparer<'a> {
    rows: &'a PairedRows,
    clusters: Option<&'a [u32]>,
    plan: &'a Plan,
    /// Whether the scored classes are given, and do not follow the truth of each slice.
    has_given_classes: bool,
    scored_count: usize,
    /// For each class of `rows`, its index among the scored classes.
    scored_indices: Vec<Option<usize>>,
    options: TestOptions,
}

impl<'a> Comparer<'a> {
    /// `plan` must be resolved for the classes of `rows`. `clusters` has an index for each row.
    pub fn new(
        rows: &'a PairedRows,
        clusters: Option<&'a [u32]>,
        plan: &'a Plan,
        has_given_classes: bool,
        options: TestOptions,
    ) -> Result<Self> {
        let (scored_count, scored_indices) = plan.find_class_indices(&rows.classes)?;
        Ok(Self { rows, clusters, plan, has_given_classes, scored_count, scored_indices, options })
    }

    /// Compares the models on each of `slice_count` slices. `slices` has an index for each row.
    pub fn compare_slices(
        &self,
        slices: &[u32],
        slice_count: usize,
        threads: Threads,
    ) -> Result<ComparisonFamily> {
        let mut row_indices = memory::collect(0..slices.len() as u32)?;
        sort::radix_sort_by_keys(&mut row_indices, [slice_count], |&row| [slices[row as usize]])?;
        let find_start =
            |slice| row_indices.partition_point(|&row| (slices[row as usize] as usize) < slice);
        run_comparisons(slice_count, slices.len(), threads, |slice, tails| {
            let row_indices = &row_indices[find_start(slice)..find_start(slice + 1)];
            self.compare_slice(&Sample::from_rows(self.rows, self.clusters, row_indices)?, tails)
        })
    }

    fn compare_slice(&self, sample: &Sample, tails: &mut TailGrid) -> Result<Comparison> {
        let row_count = sample.sum_units(|unit| unit.element_count);
        if self.rows.kind == SourceKind::Samplewise {
            let shares = sample.filter_map_entries(|entry| self.convert_to_row_score(entry))?;
            let size = SampleSize { row_count, weights: shares.find_row_weights() };
            return self.compare_sample(&shares, &make_share_scoring(), size, tails);
        }
        let is_micro = matches!(self.plan.scoring.average, Average::Micro);
        // A spurious label of a multilabel row is no miss, so a micro average keeps every label.
        let requires_support =
            !(self.has_given_classes || (is_micro && self.rows.kind.is_multilabel()));
        let classes = self.list_classes(sample, requires_support)?;
        let scored = sample.filter_map_entries(|entry| {
            let index = classes.binary_search(&self.scored_indices[entry.class as usize]?).ok()?;
            Some(Entry { class: if is_micro { 0 } else { index as u32 }, ..*entry })
        })?;
        let size = SampleSize { row_count, weights: scored.find_row_weights() };
        if !scored.has_true_positive() && self.counts_false_positives() {
            let is_scored = |entry: &&Entry| self.scored_indices[entry.class as usize].is_some();
            let sample =
                sample.filter_map_entries(|entry| Some(entry).filter(is_scored).copied())?;
            return self.compare_false_positives(&sample, size, tails);
        }
        let scoring = SampleScoring {
            scoring: &self.plan.scoring,
            classes: if is_micro { &[0] } else { &classes },
            absent: match self.has_given_classes && !is_micro {
                true => self.find_absent_classes(&classes),
                false => AbsentClasses::default(),
            },
            requires_support,
            error_is_fn_and_fp: self.rows.kind == SourceKind::Labels && classes.len() > 1,
        };
        self.compare_sample(&scored, &scoring, size, tails)
    }

    /// Returns the sorted indices of the scored classes that occur in `sample`, or in its truth.
    fn list_classes(&self, sample: &Sample, requires_support: bool) -> Result<Vec<usize>> {
        let mut classes = memory::allocate_with_capacity(sample.entries.len())?;
        let entries = sample.entries.iter();
        let entries = entries.filter(|entry| !requires_support || get_support(&entry.sums) != 0.0);
        classes.extend(entries.filter_map(|entry| self.scored_indices[entry.class as usize]));
        sort::sort_unstable(&mut classes, &usize::cmp)?;
        classes.dedup();
        Ok(classes)
    }

    fn find_absent_classes(&self, present_classes: &[usize]) -> AbsentClasses {
        let weight = match &self.plan.scoring.average {
            Average::Given(weights) => {
                let is_absent = |class: &usize| present_classes.binary_search(class).is_err();
                (0..weights.len()).filter(is_absent).map(|class| weights[class]).sum()
            }
            _ => 0.0,
        };
        AbsentClasses { class_count: self.scored_count - present_classes.len(), weight }
    }

    /// Converts the entry of a row's pattern of labels, so that its recall is the row's score.
    fn convert_to_row_score(&self, entry: &Entry) -> Option<Entry> {
        let (pattern, scoring) = (&self.rows.classes[entry.class as usize], &self.plan.scoring);
        if *pattern == samplewise::ZERO_WEIGHT_PATTERN {
            return None;
        }
        let score = scoring.score_class(0, ClassStats::from_pattern(pattern));
        let score = Some(score.unwrap_or(scoring.zero_division_value)).filter(|s| !s.is_nan())?;
        let sums = entry.sums.map(|sums| [sums[TP] * score, sums[TP] * (1.0 - score), 0.0]);
        Some(Entry { class: 0, sums })
    }

    /// Returns the scored classes, and compares the models on each.
    pub fn compare_classes(&self, threads: Threads) -> Result<(Vec<Label>, ComparisonFamily)> {
        let row_indices = memory::collect(0..self.rows.row_count() as u32)?;
        let sample = Sample::from_rows(self.rows, self.clusters, &row_indices)?;
        let classes = match self.has_given_classes {
            true => memory::collect(0..self.scored_count)?,
            false => self.list_classes(&sample, true)?,
        };
        // The scored class, the unit and the index of each entry, in the order of the classes.
        let mut locations = memory::allocate_with_capacity(sample.entries.len())?;
        for (unit_index, unit) in sample.units.iter().enumerate() {
            locations.extend(unit.entries.clone().filter_map(|index| {
                let class = self.scored_indices[sample.entries[index].class as usize]?;
                Some((class as u32, unit_index as u32, index))
            }));
        }
        sort::radix_sort_by_keys(&mut locations, [self.scored_count], |location| [location.0])?;
        let find_start =
            |class| locations.partition_point(|location| (location.0 as usize) < class);
        let max_weight = sample.find_row_weights().max;
        let totals = [sample.sum_units(|_| 1.0), sample.sum_units(|unit| unit.weight)];
        let family = run_comparisons(classes.len(), locations.len(), threads, |index, tails| {
            let (class, mut class_sample) = (classes[index], Sample::default());
            for &(_, unit, entry) in &locations[find_start(class)..find_start(class + 1)] {
                let entry = Entry { class: 0, ..sample.entries[entry] };
                class_sample.push_unit(&sample.units[unit as usize], std::iter::once(entry))?;
            }
            self.compare_class(class, class_sample, max_weight, totals, tails)
        })?;
        let labels = self.plan.selected_classes.as_ref().unwrap_or(&self.rows.classes);
        Ok((memory::collect(classes.iter().map(|&class| labels[class].clone()))?, family))
    }

    /// `sample` has only the units that affect `class`. `totals` are the copies and the weight of
    /// all units.
    fn compare_class(
        &self,
        class: usize,
        mut sample: Sample,
        max_weight: f64,
        totals: [f64; 2],
        tails: &mut TailGrid,
    ) -> Result<Comparison> {
        let true_rows =
            sample.iter_units().filter(|(unit, _)| unit.weight != 0.0).map(|(unit, entries)| {
                let [sums, _] = entries[0].sums;
                unit.copies * unit.element_count * (sums[TP] + sums[FN]) / unit.weight
            });
        let weights = RowWeights { max: max_weight, ..sample.find_row_weights() };
        let size = SampleSize { row_count: true_rows.sum::<f64>().round(), weights };
        if sample.has_true_positive() || !self.counts_false_positives() {
            let scoring = SampleScoring {
                scoring: &self.plan.scoring,
                classes: &[class],
                ..make_share_scoring()
            };
            return self.compare_sample(&sample, &scoring, size, tails);
        }
        let copies = totals[0] - sample.sum_units(|_| 1.0);
        if copies > 0.0 {
            let weight = (totals[1] - sample.sum_units(|unit| unit.weight)) / copies;
            let other_rows =
                Unit { entries: 0..0, copies, element_count: 1.0, weight, cluster: None };
            sample.push_unit(&other_rows, std::iter::empty())?;
        }
        self.compare_false_positives(&sample, size, tails)
    }

    /// Returns false if the score is the recall, which false positives cannot lower.
    fn counts_false_positives(&self) -> bool {
        !matches!(self.plan.scoring.measures, Measures::All(Measure::F(Beta::RECALL)))
    }

    /// Compares the shares of rows without a false positive. `sample` has no true positive.
    fn compare_false_positives(
        &self,
        sample: &Sample,
        size: SampleSize,
        tails: &mut TailGrid,
    ) -> Result<Comparison> {
        let shares = sample.to_false_positive_share()?;
        let share_size = SampleSize { weights: shares.find_row_weights(), ..size };
        let mut comparison =
            self.compare_sample(&shares, &make_share_scoring(), share_size, tails)?;
        comparison.is_false_positive_share = !shares.units.is_empty();
        let supports = sample.iter_units().flat_map(|(unit, entries)| {
            entries.iter().map(|entry| unit.copies * get_support(&entry.sums))
        });
        let support: f64 = supports.sum();
        // A few true rows do not rule out that the baseline finds some that the candidate misses.
        if support > 0.0 && !sample.do_models_agree() {
            let tp = size.weights.true_mean * compute_unseen_count(self.options.z_score);
            let stats = ClassStats { tp, predicted: tp, support: support + tp };
            let unseen_score = self.plan.scoring.score_class(0, stats).unwrap_or(1.0);
            comparison.bounds[0] = comparison.bounds[0].min(-unseen_score);
        }
        Ok(comparison)
    }

    /// Compares the models on `sample`, and adds the distribution of its test, if any, to `tails`.
    fn compare_sample(
        &self,
        sample: &Sample,
        scoring: &SampleScoring,
        SampleSize { row_count, weights }: SampleSize,
        tails: &mut TailGrid,
    ) -> Result<Comparison> {
        let clusters = sample.merge_clusters()?;
        let effects = scoring.compute_effects(clusters.as_ref().unwrap_or(sample), weights)?;
        let mut comparison = Comparison {
            row_count,
            scores: effects.scores,
            bounds: [f64::NAN; 2],
            statistic: f64::NAN,
            p_value: f64::NAN,
            is_false_positive_share: false,
        };
        if effects.get_difference().is_nan() {
            return Ok(comparison);
        }
        comparison.bounds = match sample.do_models_agree() {
            true => [0.0; 2],
            false => compute_bounds(&effects, self.options.z_score),
        };
        if row_count >= self.options.min_rows {
            let distribution = SignFlipDistribution::new(&effects.swap_effects)?;
            comparison.statistic = effects.compute_drop_statistic(self.options.margin);
            comparison.p_value = distribution.compute_tail(comparison.statistic);
            tails.add_distribution(&distribution);
        }
        Ok(comparison)
    }
}

#[derive(Clone, Copy)]
struct SampleSize {
    row_count: f64,
    weights: RowWeights,
}

fn make_share_scoring() -> SampleScoring<'static> {
    SampleScoring {
        scoring: &SHARE_SCORING,
        classes: &[0],
        absent: AbsentClasses::default(),
        requires_support: false,
        error_is_fn_and_fp: false,
    }
}

/// Returns `compare` of each index below `count`, where all comparisons have `row_count` rows.
fn run_comparisons(
    count: usize,
    row_count: usize,
    threads: Threads,
    compare: impl Fn(usize, &mut TailGrid) -> Result<Comparison> + Sync,
) -> Result<ComparisonFamily> {
    let task_len = count.div_ceil(MAX_TASK_COUNT).max(1);
    let tasks: Vec<_> = crate::threads::split_into_blocks(0..count, task_len).collect();
    let task_cost = COMPARISON_COST * task_len + ROW_COST * row_count / tasks.len().max(1);
    let families = threads.map_items(tasks, task_cost, |indices| {
        let mut tails = TailGrid::default();
        let comparisons = memory::try_collect(indices.map(|index| compare(index, &mut tails)))?;
        Ok(ComparisonFamily { comparisons, tails })
    })?;
    let mut total = ComparisonFamily::default();
    total.comparisons.try_reserve(count)?;
    for family in families {
        total.comparisons.extend(family.comparisons);
        total.tails.add_grid(&family.tails);
    }
    Ok(total)
}
