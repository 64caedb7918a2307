//! Binary truth paired with real-valued scores.

use std::ops::Range;

use super::block::{Block, Reader, Source, SourceKind};
use crate::column::{Column, Rounding};
use crate::encode::{Encoder, LabelPolicy, Missing, Vocabulary, dense_range};
use crate::error::{ElementError, Error, ErrorKind, Result};
use crate::kernel::number::DenseRange;
use crate::kernel::{Code, convert, get_level, scores};
use crate::label::Label;
use crate::memory::Scratch;
use crate::strategy::{FastPaths, InputStats};

pub struct ScoreSource {
    pub truth: Column,
    pub scores: Column,
    pub positive_label: Label,
    pub policy: LabelPolicy,
}

impl ScoreSource {
    /// Returns 8 short, evenly spaced row ranges.
    fn list_sample_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let range_len = 32.min(self.scores.len / 8);
        let step = (self.scores.len - range_len) / 7;
        (0..8).map(move |range_index| step * range_index..step * range_index + range_len)
    }

    /// Returns the fraction of positive rows in a sample. It leaves errors to be found by counting.
    pub fn estimate_positive_fraction(&self) -> f32 {
        let (mut reader, mut vocabulary) = (ScoreReader::new(self), Vocabulary::default());
        let (mut positive_count, mut row_count) = (0, 0);
        for rows in self.list_sample_ranges() {
            let Ok(Block::Scores { classes, .. }) = reader.read(rows, &mut vocabulary) else {
                break;
            };
            positive_count += classes.iter().filter(|&&class| class == scores::POSITIVE).count();
            row_count += classes.len();
        }
        positive_count as f32 / row_count.max(1) as f32
    }

    /// Returns a sorted sample of the finite scores.
    pub fn sample_scores(&self) -> Vec<f64> {
        let mut scratch = Scratch::default();
        let mut sample = Vec::new();
        for rows in self.list_sample_ranges() {
            // Ignore errors here: counting reports the first invalid row, which may be an earlier
            // one.
            let scores = self.scores.read_floats(rows, Rounding::Down, &mut scratch);
            sample.extend(scores.unwrap_or_default().iter().filter(|score| score.is_finite()));
        }
        sample.sort_unstable_by(f64::total_cmp);
        sample
    }

    /// Stores `label` in `negative_label`. Returns an error if it differs from the stored label, or
    /// is not of the same kind (text or number) as `pos_label`.
    pub fn record_negative_label(
        pos_label: &Label,
        negative_label: &mut Option<Label>,
        label: Label,
    ) -> Result<()> {
        if label.is_text() != pos_label.is_text() {
            let problem = format!(
                "pos_label={pos_label} is not among the classes of y_true, such as {label}"
            );
            return Err(Error::from_kind(ErrorKind::PosLabel, problem, "pass one of them"));
        }
        match negative_label.replace(label.clone()) {
            Some(other) if other != label => Err(Error::from_kind(
                ErrorKind::NotBinary,
                format!(
                    "y_true has two classes, {other} and {label}, besides pos_label={pos_label}"
                ),
                "pass the right pos_label, or y_true == label for one class against the rest",
            )),
            _ => Ok(()),
        }
    }
}

impl Source for ScoreSource {
    fn kind(&self) -> SourceKind {
        SourceKind::Labels
    }

    fn columns(&self) -> Vec<&Column> {
        vec![&self.truth, &self.scores]
    }

    fn elements(&self) -> Option<&Column> {
        Some(&self.truth)
    }

    fn row_count(&self) -> usize {
        self.truth.row_count()
    }

    fn estimate_row_cost(&self, _: FastPaths) -> usize {
        2 * self.truth.read_cost()
    }

    fn choose_dense_range(&self, stats: InputStats) -> Result<DenseRange> {
        dense_range::sample_range(&[&self.truth], stats)
    }

    fn make_reader(&self, _: FastPaths) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(ScoreReader::new(self)))
    }
}

struct ScoreReader<'a> {
    source: &'a ScoreSource,
    truth: Encoder<'a>,
    negative: Option<Label>,
    buffers: [Scratch; 3],
}

impl<'a> ScoreReader<'a> {
    fn new(source: &'a ScoreSource) -> Self {
        let truth = Encoder::new(&source.truth);
        Self { source, truth, negative: None, buffers: Default::default() }
    }

    /// Writes the class of each row to `buffers[0]`. Returns `false` if the codes do not fit in
    /// `C`.
    fn classify<C: Code>(&mut self, rows: Range<usize>, labels: &mut Vocabulary) -> Result<bool> {
        let ScoreSource { positive_label: pos_label, policy, .. } = self.source;
        let [classes, codes, _] = &mut self.buffers;
        let codes = codes.get_slice_mut::<C>(rows.len())?;
        let any_missing = self.truth.encode(rows.start, labels, codes)?;
        if !labels.fits::<C>() {
            return Ok(false);
        } else if any_missing && policy.missing == Missing::Raise {
            return Err(self.truth.make_missing_value_error(rows.start, codes));
        }
        let ignored = labels.merge_ignored_codes(&policy.ignore, &mut [codes])?;
        let positive_code = C::truncate(labels.find(pos_label).unwrap_or(0).into());
        let negative_codes = scores::classify(
            get_level(),
            codes,
            positive_code,
            ignored,
            classes.get_slice_mut(rows.len())?,
        );
        for code in negative_codes.into_iter().flatten() {
            ScoreSource::record_negative_label(
                pos_label,
                &mut self.negative,
                labels.get_label(code.into()),
            )?;
        }
        Ok(true)
    }
}

impl Reader for ScoreReader<'_> {
    fn read(&mut self, rows: Range<usize>, labels: &mut Vocabulary) -> Result<Block<'_>> {
        if !(labels.fits::<u8>() && self.classify::<u8>(rows.clone(), labels)?) {
            self.classify::<u32>(rows.clone(), labels)?;
        }
        let (policy, [classes, cleaned_scores, score_scratch]) =
            (&self.source.policy, &mut self.buffers);
        let classes = classes.get_slice_mut::<u8>(rows.len())?;
        let mut scores =
            self.source.scores.read_floats(rows.clone(), Rounding::Down, score_scratch)?;
        if !convert::are_all_within(get_level(), scores, f64::INFINITY) {
            let cleaned_scores = cleaned_scores.get_slice_mut(rows.len())?;
            for (row, (class, &score)) in classes.iter_mut().zip(scores).enumerate() {
                (*class, cleaned_scores[row]) = match score.is_nan() {
                    false => (*class, score),
                    true if policy.missing == Missing::Drop || *class == scores::DROPPED => {
                        (scores::DROPPED, 0.0)
                    }
                    true => {
                        let error = ElementError::other(
                            ErrorKind::Missing,
                            "is NaN or missing",
                            "pass missing='drop' to leave such rows out",
                        );
                        return Err(self.source.scores.make_element_error(rows.start + row, error));
                    }
                };
            }
            scores = cleaned_scores;
        }
        Ok(Block::Scores { classes, scores, negative: self.negative.as_ref() })
    }
}
