//! Resampling units: rows or clusters, each reduced to its contribution to the tp, fn and fp sums.
//!
//! ```text
//! for each row or cluster: contributions = sorted (slot, weight) pairs
//! if there are more than MAX_UNIT_COUNT clusters: sum them into random buckets
//! else: sort the units, and keep each distinct unit once with its multiplicity
//! ```
//!
//! Deduplication reduces unweighted rows to the cells of their confusion matrix. A bucket has the
//! same resampling variance as its members together.
//!
//! Cost: O(n log n) for n contributions.

use std::ops::Range;

use super::average::{Average, Measures, Scoring};
use super::bootstrap_sample::{BootstrapSample, Grouping, MAX_UNIT_COUNT};
use super::formula::{Beta, Measure};
use super::request::Plan;
use super::row_weights::{self, RowWeights};
use super::unit_sizes::UnitSizes;
use super::unseen_unit::{self, UnseenUnit};
use crate::count::{Cell, ClassStats, Counts, WeightedCount};
use crate::error::{Error, Result};
use crate::kernel::sort;
use crate::label::{self, Label};
use crate::source::synthetic_keys::{self, BUCKET_COUNT};
use crate::source::{SourceKind, samplewise};
use crate::{interrupt, memory};

/// `(slot, weight)`, where `slot` is `3 * class` plus 0 for tp, 1 for fn or 2 for fp.
pub type UnitContribution = (u32, f64);

/// The contributions of all units for one model.
pub struct ModelUnits {
    /// Unit `i` has `contributions[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<usize>,
    pub contributions: Vec<UnitContribution>,
    /// For each class, whether it is scored although no unit contributes to it.
    pub is_empty_class: Vec<bool>,
    /// The number of `[incorrect, correct]` rows in a typical unit.
    pub rows_per_unit: [f64; 2],
    pub unseen_unit: UnseenUnit,
}

pub struct ResamplingUnits {
    /// The number of copies of each unit.
    pub multiplicities: Vec<f64>,
    pub models: Vec<ModelUnits>,
    /// How the classes are scored. `class_count` is 1 for a micro or samplewise average.
    pub scoring: Scoring,
    pub class_count: usize,
    /// The typical weights of each class's rows, on the scale of the contributions.
    pub row_weights: Vec<RowWeights>,
    /// Degrees of freedom of Student's t, if the units are clusters.
    pub degrees_of_freedom: Option<f64>,
}

/// Converts the cells of one model's counts to unit contributions.
struct UnitBuilder<'a> {
    counts: &'a Counts,
    plan: &'a Plan,
    scored_indices: Vec<Option<usize>>,
    is_single_class: bool,
    /// Scales weights to about 1, so that their sums cannot overflow.
    scale: f64,
}

impl UnitBuilder<'_> {
    fn add_cell(&self, cell: Cell, count: f64, out: &mut Vec<UnitContribution>) -> Result<()> {
        out.try_reserve(2)?;
        if self.counts.kind != SourceKind::Samplewise {
            cell.for_each_sum_index(|slot| {
                let scored_index = self.scored_indices[slot / 3]
                    .map(|scored_index| if self.is_single_class { 0 } else { scored_index });
                out.extend(scored_index.map(|scored_index| {
                    ((3 * scored_index + slot % 3) as u32, count * self.scale)
                }));
            });
        } else if let Some(pattern) =
            cell.class_indices().next().map(|class| &self.counts.labels[class])
        {
            // The mean row score equals the recall of one class to which each row adds `score` as
            // tp and `1 - score` as fn.
            let score = self
                .plan
                .scoring
                .score_class(0, ClassStats::from_pattern(pattern))
                .unwrap_or(self.plan.scoring.zero_division_value);
            if !score.is_nan() && *pattern != samplewise::ZERO_WEIGHT_PATTERN {
                out.extend([
                    (0, count * self.scale * score),
                    (1, count * self.scale * (1.0 - score)),
                ]);
            }
        }
        Ok(())
    }

    /// Returns the units defined by `grouping`, and their multiplicities.
    fn build_units(
        &self,
        grouping: Grouping,
        class_count: usize,
    ) -> Result<(ModelUnits, Vec<f64>)> {
        let (counts, mut multiplicities) = (self.counts, Vec::new());
        let mut model = ModelUnits {
            offsets: vec![0],
            contributions: Vec::new(),
            is_empty_class: Vec::new(),
            rows_per_unit: [1.0; 2],
            unseen_unit: UnseenUnit::default(),
        };
        let mut push_unit = |cell_range: Range<usize>, copies: f64| {
            let start = model.contributions.len();
            counts.entries_in(cell_range).try_for_each(|(cell, count)| {
                self.add_cell(cell, count.value() / copies, &mut model.contributions)
            })?;
            model.finish_unit(start)?;
            memory::push(&mut multiplicities, copies)
        };
        if grouping == Grouping::Cells {
            let rows = counts.entries().enumerate().filter(|(_, (cell, _))| cell.truth != 0);
            rows.into_iter()
                .try_for_each(|(index, (_, count))| push_unit(index..index + 1, count.value()))?;
        } else {
            for cell_range in counts.iter_group_ranges(0..counts.groups.count()) {
                let row_count = counts.compute_totals_in(cell_range.clone()).counted.row_count;
                if row_count > 0 {
                    push_unit(
                        cell_range,
                        if grouping == Grouping::Rows { row_count as f64 } else { 1.0 },
                    )?;
                }
            }
        }
        model.is_empty_class =
            memory::collect((0..class_count).map(|_| self.plan.fixed || self.is_single_class))?;
        for scored_index in self.scored_indices.iter().flatten().filter(|_| !self.is_single_class) {
            model.is_empty_class[*scored_index] = true;
        }
        model
            .contributions
            .iter()
            .for_each(|&(slot, _)| model.is_empty_class[slot as usize / 3] = false);
        Ok((model, multiplicities))
    }
}

impl ModelUnits {
    pub fn get_contributions(&self, unit: usize) -> &[UnitContribution] {
        &self.contributions[self.offsets[unit]..self.offsets[unit + 1]]
    }

    /// Ends the unit that consists of `contributions[start..]`, merging those with the same slot.
    fn finish_unit(&mut self, start: usize) -> Result<()> {
        let (contributions, mut write_index) = (&mut self.contributions, start);
        contributions[start..].sort_by_key(|&(slot, _)| slot);
        for index in start..contributions.len() {
            if write_index > start && contributions[write_index - 1].0 == contributions[index].0 {
                contributions[write_index - 1].1 += contributions[index].1;
            } else if contributions[index].1 != 0.0 {
                (contributions[write_index], write_index) = (contributions[index], write_index + 1);
            }
        }
        contributions.truncate(write_index);
        memory::push(&mut self.offsets, write_index)
    }

    /// Returns the statistics of each class in the sample.
    pub fn sum_class_stats(&self, multiplicities: &[f64]) -> Result<Vec<ClassStats>> {
        let mut sums = memory::allocate_zeroed::<f64>(3 * self.is_empty_class.len())?;
        for (unit, multiplicity) in multiplicities.iter().enumerate() {
            for &(slot, weight) in self.get_contributions(unit) {
                sums[slot as usize] += multiplicity * weight;
            }
        }
        memory::collect(sums.as_chunks().0.iter().map(|&sums| ClassStats::from_sums(sums)))
    }

    /// Returns the `[incorrect, correct]` rows of each unit, counted in rows of typical weight.
    fn list_unit_sizes(
        &self,
        row_weights: &[RowWeights],
        error_is_fn_and_fp: bool,
    ) -> Result<Vec<[f64; 2]>> {
        memory::collect((0..self.offsets.len() - 1).map(|unit| {
            let mut sizes = [0.0; 2];
            for &(slot, weight) in self.get_contributions(unit) {
                sizes[usize::from(slot % 3 == 0)] +=
                    weight.abs() / row_weights[slot as usize / 3].get_slot_weight(slot);
            }
            [sizes[0] / if error_is_fn_and_fp { 2.0 } else { 1.0 }, sizes[1]]
        }))
    }

    /// Returns one unit for each element of `groups`: the sum of the units at those indices.
    fn merge_units<'a>(&self, groups: impl Iterator<Item = &'a [usize]>) -> Result<Self> {
        let mut model = Self {
            offsets: vec![0],
            contributions: Vec::new(),
            is_empty_class: memory::copy_slice(&self.is_empty_class)?,
            rows_per_unit: self.rows_per_unit,
            unseen_unit: self.unseen_unit.clone(),
        };
        for units in groups {
            let start = model.contributions.len();
            model
                .contributions
                .try_reserve(units.iter().map(|&unit| self.get_contributions(unit).len()).sum())?;
            model.contributions.extend(units.iter().flat_map(|&unit| self.get_contributions(unit)));
            model.finish_unit(start)?;
            interrupt::check_interrupt_periodically(64 * model.offsets.len() + 63)?;
        }
        Ok(model)
    }
}

impl ResamplingUnits {
    /// Builds the units of a sample. `plan` must be resolved for `classes`, the classes of all
    /// models.
    pub fn new(
        &BootstrapSample { ref counts, grouping }: &BootstrapSample,
        classes: &[Label],
        plan: &Plan,
        seed: u64,
    ) -> Result<Self> {
        let (kind, (scored_count, scored_indices)) =
            (counts[0].kind, plan.find_class_indices(classes)?);
        let is_single_class =
            kind == SourceKind::Samplewise || matches!(plan.scoring.average, Average::Micro);
        let class_count = if is_single_class { 1 } else { scored_count };
        // A micro average of all classes includes any class that an unseen error predicts.
        let includes_any_class = is_single_class && plan.selected_classes.is_none();
        let error_is_fn_and_fp =
            kind == SourceKind::Labels && (scored_count > 1 || includes_any_class);
        let WeightedCount { row_count, weight } = counts[0].totals.counted;
        let scale = if weight.is_some() {
            (row_count as f64 / counts[0].totals.magnitude).clamp(1e-300, 1e300)
        } else {
            1.0
        };
        let (mut models, mut multiplicities) = (Vec::new(), Vec::new());
        let mut row_weights =
            memory::collect((0..scored_count.max(1)).map(|_| RowWeights::default()))?;
        for counts in counts {
            let model_indices = label::find_indices(&counts.labels, classes)
                .map(|class| class.and_then(|class| scored_indices[class]));
            let scored_indices = memory::collect(model_indices)?;
            // The weights may depend on the predictions of any model.
            let model_weights = row_weights::estimate_row_weights(
                counts,
                grouping,
                scale,
                &scored_indices,
                scored_count.max(1),
            )?;
            for (weights, model_weights) in row_weights.iter_mut().zip(model_weights) {
                *weights = weights.max(model_weights);
            }
            let model;
            (model, multiplicities) =
                UnitBuilder { counts, plan, scored_indices, is_single_class, scale }
                    .build_units(grouping, class_count)?;
            models.push(model);
        }
        if models.iter().any(|model| model.offsets.len() != multiplicities.len() + 1) {
            return Err(Error::invalid("the input changed while being read", ""));
        } else if grouping == Grouping::Clusters && multiplicities.len() < 2 {
            return Err(Error::invalid(
                "there is only one cluster, which cannot show how clusters vary",
                "pass several, or leave out cluster= to resample rows",
            ));
        }
        let scoring = match kind {
            SourceKind::Samplewise => Scoring {
                measures: Measures::All(Measure::F(Beta::RECALL)),
                average: Average::Macro,
                zero_division_value: f64::NAN,
            },
            _ => plan.scoring.clone(),
        };
        if is_single_class {
            row_weights =
                vec![row_weights.into_iter().fold(RowWeights::default(), RowWeights::max)];
        }
        let mut degrees_of_freedom = None;
        for model in &mut models {
            let sizes = model.list_unit_sizes(&row_weights, error_is_fn_and_fp)?;
            let sizes = UnitSizes { sizes: &sizes, multiplicities: &multiplicities };
            model.rows_per_unit = sizes.estimate_rows_per_unit(grouping);
            model.unseen_unit = UnseenUnit::choose(
                &scoring,
                &model.sum_class_stats(&multiplicities)?,
                |class| unseen_unit::list_increments(row_weights[class], model.rows_per_unit),
                error_is_fn_and_fp,
            )?;
            if grouping == Grouping::Clusters {
                degrees_of_freedom = degrees_of_freedom.or(sizes.estimate_degrees_of_freedom());
            }
        }
        Self { multiplicities, models, scoring, class_count, row_weights, degrees_of_freedom }
            .compact_units(grouping, seed)
    }

    /// Returns whether the score is a mean over several classes, not one ratio of sums.
    pub fn is_mean_over_classes(&self) -> bool {
        self.class_count > 1
    }

    /// Reduces the number of units by deduplication or bucketing, preserving the distribution.
    fn compact_units(self, grouping: Grouping, seed: u64) -> Result<Self> {
        let mut order = memory::collect(0..self.multiplicities.len())?;
        let uses_buckets = grouping == Grouping::Clusters && order.len() > MAX_UNIT_COUNT;
        let sort_key = |unit: usize| {
            self.models.iter().flat_map(move |model| {
                model
                    .get_contributions(unit)
                    .iter()
                    .map(|entry| (entry.0, entry.1.to_bits()))
                    .chain([(u32::MAX, 0)])
            })
        };
        let bucket = |&unit: &usize| synthetic_keys::compute_bucket(seed, unit as u64);
        let (multiplicities, models): (Vec<f64>, Result<_>) = if uses_buckets {
            sort::radix_sort_by_keys(&mut order, [BUCKET_COUNT], |unit| [bucket(unit) as u32])?;
            let groups = order.chunk_by(|a, b| bucket(a) == bucket(b));
            (
                groups.clone().map(|_| 1.0).collect(),
                self.models.iter().map(|model| model.merge_units(groups.clone())).collect(),
            )
        } else {
            order.sort_unstable_by(|&a, &b| sort_key(a).cmp(sort_key(b)));
            let groups = order.chunk_by(|&a, &b| sort_key(a).eq(sort_key(b)));
            let multiplicities =
                memory::try_collect::<_, Error>(groups.clone().map(|duplicates| {
                    Ok(duplicates.iter().map(|&unit| self.multiplicities[unit]).sum())
                }))?;
            (
                multiplicities,
                self.models
                    .iter()
                    .map(|model| {
                        model.merge_units(groups.clone().map(|duplicates| &duplicates[..1]))
                    })
                    .collect(),
            )
        };
        Ok(Self { multiplicities, models: models?, ..self })
    }
}
