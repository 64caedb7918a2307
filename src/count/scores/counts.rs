//! The sorted distinct scores, with the negative and positive counts at each.
//!
//! Above `MAX_SCORE_COUNT` scores, those that differ only in their low bits share a bin, keyed by
//! its lowest score. The number of discarded bits depends only on the set of scores, not on their
//! order or their division into batches. A bin is mixed if its rows have several distinct scores.
//!
//! ```text
//! merge: two-way merge of the sorted keys, then quantize
//! quantize: find the fewest discarded bits that fit; sum each bin
//! ```
//!
//! Both cost O(keys).

use super::quantizer::Quantizer;
use crate::count::merge::Merge;
use crate::count::serialization;
use crate::count::weighted_count::{Totals, WeightedCount, WeightedCounts};
use crate::error::{Error, Result};
use crate::kernel::counter::Counter;
use crate::kernel::{scores, sort};
use crate::label::Label;
use crate::source::ScoreSource;
use crate::{interrupt, memory};

/// The maximum number of entries in bounded counts.
pub(super) const MAX_SCORE_COUNT: usize = 1 << 18;
/// The coarsest quantizer has fewer bins than this.
const MIN_BIN_COUNT: usize = 16;

/// The counts of negative and of positive rows.
pub type BinaryCounts = [WeightedCount; 2];

#[derive(Clone)]
pub struct ScoreCounts {
    /// The `scores::score_to_key` of each score, in ascending order.
    pub keys: Vec<i64>,
    weighted_counts: WeightedCounts,
    /// Whether each entry is a mixed bin. Empty if the counts are exact.
    pub mixed_bins: Vec<bool>,
    /// Set if the number of distinct scores is bounded.
    pub quantizer: Option<Quantizer>,
    pub positive_label: Label,
    pub negative_label: Option<Label>,
    pub dropped_count: u64,
    pub any_negative_weight: bool,
}

impl ScoreCounts {
    pub fn empty(positive_label: Label, bounded: bool) -> Self {
        let (keys, weighted_counts) = Default::default();
        Self {
            keys,
            weighted_counts,
            mixed_bins: Vec::new(),
            quantizer: bounded.then_some(Quantizer::EXACT),
            positive_label,
            negative_label: None,
            dropped_count: 0,
            any_negative_weight: false,
        }
    }

    /// Returns counts with the same labels and no rows.
    pub fn empty_like(&self) -> Self {
        let empty_counts = Self::empty(self.positive_label.clone(), self.quantizer.is_some());
        Self { negative_label: self.negative_label.clone(), ..empty_counts }
    }

    /// Sets the negative label to `label`, if there is one. On an error, `self` is unchanged.
    pub fn record_negative_label(&mut self, label: Option<&Label>) -> Result<()> {
        if let Some(label) = label.filter(|&label| Some(label) != self.negative_label.as_ref()) {
            let mut negative_label = self.negative_label.clone();
            ScoreSource::record_negative_label(
                &self.positive_label,
                &mut negative_label,
                label.clone(),
            )?;
            self.negative_label = negative_label;
        }
        Ok(())
    }

    /// Returns counts with the same metadata, no scores, and memory reserved for `capacity` scores.
    pub(super) fn with_capacity_like(&self, capacity: usize, weighted: bool) -> Result<Self> {
        let keys = memory::allocate_with_capacity(capacity)?;
        let weighted_counts = WeightedCounts::with_capacity(2 * capacity, weighted)?;
        Ok(Self {
            keys,
            weighted_counts,
            mixed_bins: Vec::new(),
            positive_label: self.positive_label.clone(),
            negative_label: self.negative_label.clone(),
            ..*self
        })
    }

    /// Returns counts with the same metadata and the `(key, weight)` entries of the negative and
    /// of the positive rows, which it sorts in place.
    pub(super) fn aggregate_entries<A: Counter>(
        &self,
        entries: &mut [Vec<(i64, A::Weight)>; 2],
    ) -> Result<Self> {
        entries
            .iter_mut()
            .try_for_each(|entries| sort::sort_unstable(entries, &|a, b| a.0.cmp(&b.0)))?;
        let mut counts =
            self.with_capacity_like(entries.iter().map(Vec::len).sum(), A::WEIGHTED)?;
        let ([negatives, positives], mut cursors) = (&*entries, [0, 0]);
        let get_key = |entries: &[(i64, A::Weight)], index: usize| {
            entries.get(index).map_or(i64::MAX, |row| row.0)
        };
        let mut counters = [A::zeroed(); 2];
        while cursors[0] < negatives.len() || cursors[1] < positives.len() {
            // The comparison is unpredictable, so it is used as an index instead of a branch.
            let class =
                usize::from(get_key(positives, cursors[1]) < get_key(negatives, cursors[0]));
            let (current_key, weight) = entries[class][cursors[class]];
            counters[class].add(weight);
            cursors[class] += 1;
            if get_key(negatives, cursors[0]).min(get_key(positives, cursors[1])) != current_key {
                counts.push(
                    current_key,
                    std::mem::replace(&mut counters, [A::zeroed(); 2])
                        .each_ref()
                        .map(WeightedCount::from_counter),
                );
            }
        }
        Ok(counts)
    }

    /// Same as `merge`, but reuses `self` if `other` has no scores. `self` need not be quantized.
    pub(super) fn merge_into(self, other: &Self) -> Result<Self> {
        if !other.keys.is_empty() || other.is_weighted() {
            return other.merge(&self);
        }
        let metadata = other.merge(&self.with_capacity_like(0, false)?)?;
        let Self { keys, weighted_counts, mixed_bins, .. } = self;
        Self { keys, weighted_counts, mixed_bins, ..metadata }.quantize()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: i64, weighted_counts: BinaryCounts) {
        self.keys.push(key);
        weighted_counts
            .into_iter()
            .for_each(|weighted_count| self.weighted_counts.push(weighted_count));
    }

    pub(super) fn reserve(&mut self, score_count: usize) -> Result<()> {
        self.keys.try_reserve(score_count)?;
        self.weighted_counts.reserve(2 * score_count)
    }

    /// Appends the entries of `other`, whose scores are all higher.
    pub(super) fn concatenate(mut self, other: Self) -> Result<Self> {
        self.reserve(other.keys.len())?;
        self.keys.extend_from_slice(&other.keys);
        (0..2 * other.keys.len())
            .for_each(|index| self.weighted_counts.push(other.weighted_counts.get(index)));
        interrupt::check_interrupt().map(|()| self)
    }

    #[inline(always)]
    pub fn get_counts(&self, index: usize) -> BinaryCounts {
        [self.weighted_counts.get(2 * index), self.weighted_counts.get(2 * index + 1)]
    }

    #[inline(always)]
    pub fn is_mixed_bin(&self, index: usize) -> bool {
        self.mixed_bins.get(index).is_some_and(|&is_mixed| is_mixed)
    }

    pub fn is_weighted(&self) -> bool {
        self.weighted_counts.is_weighted()
    }

    /// Calls `visit` for each score in descending order, with its index and the cumulative counts
    /// at or above it. Returns the total.
    #[inline(always)]
    pub fn accumulate(&self, mut visit: impl FnMut(usize, BinaryCounts)) -> BinaryCounts {
        let [mut negatives, mut positives] = BinaryCounts::default();
        for index in (0..self.keys.len()).rev() {
            let [score_negatives, score_positives] = self.get_counts(index);
            (negatives, positives) = (negatives + score_negatives, positives + score_positives);
            visit(index, [negatives, positives]);
        }
        [negatives, positives]
    }

    /// Returns the result of `accumulate`, without visiting the scores.
    pub fn sum_by_class(&self) -> BinaryCounts {
        self.weighted_counts.sum_unweighted_pairs().unwrap_or_else(|| self.accumulate(|_, _| ()))
    }

    pub fn compute_validated_totals(&self) -> Result<Totals> {
        let mut totals = Totals {
            dropped_count: self.dropped_count,
            any_weight: self.any_negative_weight,
            ..Totals::default()
        };
        match self.weighted_counts.sum_unweighted_pairs() {
            Some(sums) => sums.into_iter().for_each(|sum| totals.add_counted(sum)),
            None => (0..2 * self.keys.len())
                .for_each(|index| totals.add_counted(self.weighted_counts.get(index))),
        }
        totals.validate()
    }

    /// Rejects bounded counts that overflowed or have a negative weight, for which bins give no
    /// error bound.
    pub fn validate(self) -> Result<Self> {
        match self.quantizer {
            Some(_) if self.any_negative_weight => Err(Error::invalid(
                "sample_weight must be non-negative for ScoreCounts",
                "pass y_true, y_score and sample_weight directly to best_threshold or \
                 threshold_curve",
            )),
            Some(_) => self.compute_validated_totals().map(|_| self),
            None => Ok(self),
        }
    }

    pub fn scores(&self) -> impl ExactSizeIterator<Item = f64> + DoubleEndedIterator + Clone {
        self.keys.iter().map(|&key| scores::key_to_score(key))
    }

    pub fn are_scores_finite(&self) -> bool {
        self.scores().take(1).chain(self.scores().next_back()).all(f64::is_finite)
    }

    /// Returns whether every distinct score still has a separate entry.
    pub fn is_exact(&self) -> bool {
        self.quantizer.is_none_or(Quantizer::is_exact)
    }

    /// Returns these counts under the finest quantizer that leaves at most `MAX_SCORE_COUNT` bins.
    pub(super) fn quantize(self) -> Result<Self> {
        self.quantize_to(MAX_SCORE_COUNT)
    }

    /// Frees the memory that was reserved for more entries.
    pub(super) fn shrink_to_fit(mut self) -> Self {
        self.keys.shrink_to_fit();
        self.weighted_counts.shrink_to_fit();
        self
    }

    /// Same as `quantize`, for any `max_bin_count`.
    pub fn quantize_to(self, max_bin_count: usize) -> Result<Self> {
        let max_bin_count = max_bin_count.max(MIN_BIN_COUNT);
        let needs_bins = |_: &Quantizer| !self.is_exact() || self.keys.len() > max_bin_count;
        let Some(mut quantizer) = self.quantizer.filter(needs_bins) else {
            return Ok(self);
        };
        if self.keys.len() > max_bin_count {
            quantizer = quantizer.coarsen(&self.keys, max_bin_count);
        }
        let mut keys = memory::allocate_zeroed(self.keys.len().min(max_bin_count) + 1)?;
        let (mut bin_count, mut previous_bin) = (0, None);
        let bin_indices = memory::collect(self.keys.iter().map(|&key| {
            let bin = Some(quantizer.compute_bin(key));
            keys[bin_count] = key;
            bin_count += usize::from(std::mem::replace(&mut previous_bin, bin) != bin);
            bin_count as u32 - 1
        }))?;
        keys.truncate(bin_count);
        let mut weighted_counts = WeightedCounts::zeroed(2 * bin_count, self.is_weighted())?;
        weighted_counts.add_pairs(&bin_indices, &self.weighted_counts);
        let mut mixed_bins = memory::allocate_zeroed(bin_count)?;
        self.mark_mixed_bins(&bin_indices, &mut mixed_bins);
        for &[previous, current] in bin_indices.array_windows() {
            mixed_bins[current as usize] |= previous == current;
        }
        Ok(Self { keys, weighted_counts, mixed_bins, quantizer: Some(quantizer), ..self })
    }

    /// Sets `mixed_bins[indices[i]]` for each entry `i` that is a mixed bin.
    fn mark_mixed_bins(&self, indices: &[u32], mixed_bins: &mut [bool]) {
        for (&index, &is_mixed) in indices.iter().zip(&self.mixed_bins) {
            mixed_bins[index as usize] |= is_mixed;
        }
    }

    /// Returns unweighted counts with `convert` applied to each count, omitting scores that then
    /// have no rows.
    pub(super) fn map_weighted_counts(
        &self,
        convert: impl Fn(WeightedCount) -> WeightedCount,
    ) -> Result<Self> {
        let mut counts = self.with_capacity_like(self.keys.len(), false)?;
        for (index, &key) in self.keys.iter().enumerate() {
            let weighted_counts = self.get_counts(index).map(&convert);
            if weighted_counts[0].row_count | weighted_counts[1].row_count > 0 {
                counts.push(key, weighted_counts);
            }
        }
        Ok(counts)
    }

    /// Returns the row counts and the weight components, negatives before positives for each score.
    pub fn serialize_weighted_counts(&self) -> Result<(Vec<i64>, Option<Vec<f64>>)> {
        let weighted_counts =
            || (0..2 * self.keys.len()).map(|index| self.weighted_counts.get(index));
        let weights = self
            .is_weighted()
            .then(|| serialization::flatten_weights(weighted_counts()))
            .transpose()?;
        Ok((
            memory::collect(
                weighted_counts().map(|weighted_count| weighted_count.row_count as i64),
            )?,
            weights,
        ))
    }

    /// Returns counts with the same metadata and the entries of `scores`. `row_counts` and
    /// `weights` have the format of `serialize_weighted_counts`.
    pub fn deserialize_entries(
        &self,
        scores: &[f64],
        row_counts: &[i64],
        weights: Option<&[f64]>,
        mixed_bins: &[bool],
    ) -> Result<Self> {
        let mut counts = self.with_capacity_like(scores.len(), weights.is_some())?;
        let weighted_count = |index| {
            serialization::parse_weighted_count(*row_counts.get(index)?, weights, index)
                .filter(|weighted_count| weighted_count.value() >= 0.0)
        };
        for (index, &score) in scores.iter().enumerate() {
            let weighted_counts = weighted_count(2 * index)
                .zip(weighted_count(2 * index + 1))
                .filter(|_| !score.is_nan());
            counts.push(
                scores::score_to_key(score),
                weighted_counts.ok_or_else(serialization::make_invalid_counts_error)?.into(),
            );
        }
        counts.mixed_bins = memory::copy_slice(mixed_bins)?;
        let is_valid = row_counts.len() == 2 * scores.len()
            && mixed_bins.len() == if counts.is_exact() { 0 } else { scores.len() }
            && counts.keys.is_sorted_by(|a, b| a < b)
            && counts.quantizer.is_none_or(|quantizer| quantizer.discarded_bits < 64);
        if is_valid {
            counts.validate()?.quantize()
        } else {
            Err(serialization::make_invalid_counts_error())
        }
    }
}

impl Merge for ScoreCounts {
    fn estimate_merge_cost(&self) -> usize {
        4 * self.keys.len() + usize::from(self.dropped_count > 0 || self.negative_label.is_some())
    }

    fn compute_totals(&self) -> Result<Totals> {
        self.compute_validated_totals()
    }

    fn validate_merge(&self, other: &Self) -> Result<()> {
        if self.positive_label != other.positive_label {
            let problem = format!(
                "score counts with pos_label={} and pos_label={} cannot be merged",
                self.positive_label, other.positive_label
            );
            return Err(Error::invalid(problem, "count both with the same pos_label="));
        }
        self.empty_like().record_negative_label(other.negative_label.as_ref())
    }

    fn merge(&self, other: &Self) -> Result<Self> {
        self.merge_unquantized(other)?.quantize()
    }
}

impl ScoreCounts {
    /// Same as `merge`, but the caller must quantize the result.
    pub(super) fn merge_unquantized(&self, other: &Self) -> Result<Self> {
        self.validate_merge(other)?;
        let mut merged = self.with_capacity_like(0, false)?;
        merged.negative_label =
            self.negative_label.clone().or_else(|| other.negative_label.clone());
        merged.dropped_count = self.dropped_count.saturating_add(other.dropped_count);
        merged.quantizer =
            self.quantizer.into_iter().chain(other.quantizer).reduce(Quantizer::merge);
        merged.any_negative_weight |= other.any_negative_weight;
        let max_len = self.keys.len() + other.keys.len();
        if max_len >= u32::MAX as usize {
            return Err(Error::invalid(
                "y_score has over 4 billion distinct scores",
                "count them with count_scores",
            ));
        }
        let mut keys = memory::allocate_with_capacity(max_len)?;
        // The index in `keys` of each entry of both sides, with one spare element.
        let mut left_indices = memory::allocate_zeroed::<u32>(self.keys.len() + 1)?;
        let mut right_indices = memory::allocate_zeroed::<u32>(other.keys.len() + 1)?;
        let (mut i, mut j) = (0, 0);
        while i < self.keys.len() || j < other.keys.len() {
            interrupt::check_interrupt_periodically(keys.len())?;
            let left = self.keys.get(i).copied().unwrap_or(i64::MAX);
            let right = other.keys.get(j).copied().unwrap_or(i64::MAX);
            (left_indices[i], right_indices[j]) = (keys.len() as u32, keys.len() as u32);
            keys.push(left.min(right));
            (i, j) = (i + usize::from(left <= right), j + usize::from(right <= left));
        }
        merged.weighted_counts =
            WeightedCounts::zeroed(2 * keys.len(), self.is_weighted() || other.is_weighted())?;
        merged.weighted_counts.add_pairs(&left_indices[..i], &self.weighted_counts);
        merged.weighted_counts.add_pairs(&right_indices[..j], &other.weighted_counts);
        if !merged.is_exact() {
            merged.mixed_bins = memory::allocate_zeroed(keys.len())?;
            self.mark_mixed_bins(&left_indices, &mut merged.mixed_bins);
            other.mark_mixed_bins(&right_indices, &mut merged.mixed_bins);
        }
        merged.keys = keys;
        Ok(merged)
    }
}
