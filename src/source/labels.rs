//! Single-label input: one label per row, or one per element for masks and sequences.

use std::ops::Range;

use super::block::{Block, Pairs, Reader, Source, SourceKind};
use crate::column::{Column, NumberType, Numbers, Slice};
use crate::encode::{Encoder, LabelPolicy, Missing, Vocabulary, dense_range};
use crate::error::{Error, Result};
use crate::kernel::number::DenseRange;
use crate::kernel::{Code, get_level, recode};
use crate::label::Label;
use crate::memory::Scratch;
use crate::strategy::{FastPath, FastPaths, InputStats};

pub struct LabelSource {
    truth: Column,
    pred: Column,
    /// The other model's predictions in a comparison. A missing value in it also drops the row for
    /// this model.
    other_prediction: Option<Column>,
    policy: LabelPolicy,
}

impl LabelSource {
    pub fn new(
        truth: Column,
        pred: Column,
        other_prediction: Option<Column>,
        policy: LabelPolicy,
    ) -> Result<Self> {
        [&pred]
            .into_iter()
            .chain(&other_prediction)
            .try_for_each(|pred| truth.validate_same_shape(pred))?;
        Ok(Self {
            truth,
            pred,
            other_prediction: other_prediction.filter(|_| policy.missing == Missing::Drop),
            policy,
        })
    }
}

impl Source for LabelSource {
    fn kind(&self) -> SourceKind {
        SourceKind::Labels
    }

    fn columns(&self) -> Vec<&Column> {
        [&self.truth, &self.pred].into_iter().chain(&self.other_prediction).collect()
    }

    fn elements(&self) -> Option<&Column> {
        Some(&self.truth)
    }

    fn row_count(&self) -> usize {
        self.truth.row_count()
    }

    fn label_policy(&self) -> Option<&LabelPolicy> {
        Some(&self.policy)
    }

    fn estimate_row_cost(&self, _: FastPaths) -> usize {
        self.truth.read_cost().max(self.pred.read_cost())
    }

    fn choose_dense_range(&self, stats: InputStats) -> Result<DenseRange> {
        dense_range::sample_range(&[&self.truth, &self.pred], stats)
    }

    fn to_memory_order(&self) -> Option<(Box<dyn Source>, Vec<usize>)> {
        let order = self.truth.find_memory_order().filter(|_| self.other_prediction.is_none())?;
        let (truth, pred) = (self.truth.transpose(&order)?, self.pred.transpose(&order)?);
        Some((
            Box::new(Self { truth, pred, other_prediction: None, policy: self.policy.clone() }),
            order,
        ))
    }

    fn make_reader(&self, _: FastPaths) -> Result<Box<dyn Reader + '_>> {
        let (truth, pred) = (Encoder::new(&self.truth), Encoder::new(&self.pred));
        let other_prediction = self
            .other_prediction
            .as_ref()
            .map(|other_prediction| Box::new((Encoder::new(other_prediction), Default::default())));
        Ok(Box::new(LabelReader {
            truth,
            pred,
            other_prediction,
            policy: &self.policy,
            buffers: Default::default(),
        }))
    }
}

struct LabelReader<'a> {
    truth: Encoder<'a>,
    pred: Encoder<'a>,
    other_prediction: Option<Box<(Encoder<'a>, (Vocabulary, Scratch))>>,
    policy: &'a LabelPolicy,
    buffers: [Scratch; 2],
}

impl LabelReader<'_> {
    /// Encodes `rows` into `buffers`. Returns whether any code may be `NO_CODE`, or `None` if the
    /// codes do not fit in `C`.
    fn encode<C: Code>(
        &mut self,
        rows: Range<usize>,
        classes: &mut Vocabulary,
    ) -> Result<Option<bool>> {
        if !classes.fits::<C>() {
            return Ok(None);
        }
        let [truth, pred] = &mut self.buffers;
        let (truth, pred) =
            (truth.get_slice_mut::<C>(rows.len())?, pred.get_slice_mut::<C>(rows.len())?);
        let truth_missing = self.truth.encode(rows.start, classes, truth)?;
        let mut pred_missing = self.pred.encode(rows.start, classes, pred)?;
        if let Some((other_prediction, (labels, scratch))) = self.other_prediction.as_deref_mut() {
            let codes = scratch.get_slice_mut::<u32>(rows.len())?;
            pred_missing |= other_prediction.encode(rows.start, labels, codes)?;
            pred.iter_mut()
                .zip(codes)
                .filter(|(_, code)| **code == u32::MISSING)
                .for_each(|(pred_code, _)| *pred_code = C::MISSING);
        }
        match (self.policy.missing, truth_missing, pred_missing) {
            _ if !classes.fits::<C>() => return Ok(None),
            (Missing::Raise, true, _) => {
                return Err(self.truth.make_missing_value_error(rows.start, truth));
            }
            (Missing::Raise, _, true) => {
                return Err(self.pred.make_missing_value_error(rows.start, pred));
            }
            _ => {}
        }
        let ignored = classes.merge_ignored_codes(&self.policy.ignore, &mut [truth, pred])?;
        let has_no_code = truth_missing || pred_missing || ignored != C::NO_CODE;
        if has_no_code {
            recode::clear_dropped_rows(
                get_level(),
                truth,
                pred,
                ignored,
                self.policy.missing == Missing::Drop,
            );
        }
        Ok(Some(has_no_code))
    }

    /// Returns the error of the earliest invalid row. Columns are validated one at a time, so a row
    /// before that of `error` may be invalid in another column.
    fn find_earliest_error(
        &mut self,
        start: usize,
        classes: &mut Vocabulary,
        error: Error,
    ) -> Error {
        match error
            .location()
            .map(|location| self.encode::<u32>(start..location.index.max(start), classes))
        {
            Some(Err(earlier)) => self.find_earliest_error(start, classes, earlier),
            _ => error,
        }
    }

    fn get_pairs<C: Code>(&mut self, len: usize, has_no_code: bool) -> Result<Pairs<'_, C>> {
        let [truth, pred] = &mut self.buffers;
        Ok(Pairs { truth: truth.get_slice_mut(len)?, pred: pred.get_slice_mut(len)?, has_no_code })
    }
}

impl Reader for LabelReader<'_> {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<Block<'_>> {
        let bytes = self.encode::<u8>(rows.clone(), classes);
        if let Some(has_no_code) =
            bytes.map_err(|error| self.find_earliest_error(rows.start, classes, error))?
        {
            return self.get_pairs(rows.len(), has_no_code).map(Block::Bytes);
        }
        let codes = self.encode::<u32>(rows.clone(), classes);
        let has_no_code =
            codes.map_err(|error| self.find_earliest_error(rows.start, classes, error))?;
        self.get_pairs(rows.len(), has_no_code == Some(true)).map(Block::Codes)
    }

    fn read_unencoded(
        &mut self,
        rows: Range<usize>,
        classes: &Vocabulary,
        paths: FastPaths,
    ) -> Option<Block<'_>> {
        if !self.policy.ignore.is_empty() || self.other_prediction.is_some() {
            return None;
        }
        let (truth, truth_range) = self.truth.column.find_stored_numbers(rows.clone())?;
        let (pred, pred_range) = self.pred.column.find_stored_numbers(rows)?;
        if paths.contains(FastPath::FusedEncode) && classes.dense_range().len > 0 {
            match truth
                .read_in_place(truth_range.clone())
                .zip(pred.read_in_place(pred_range.clone()))
            {
                Some((Slice::I32(truth), Slice::I32(pred))) => {
                    return Some(Block::Int32([truth, pred], *classes.dense_range()));
                }
                Some((Slice::I64(truth), Slice::I64(pred))) => {
                    return Some(Block::Int64([truth, pred], *classes.dense_range()));
                }
                _ => {}
            }
        }
        if !paths.contains(FastPath::BinaryBytes) {
            return None;
        }
        let codes = [classes.find(&Label::Int(0))?, classes.find(&Label::Int(1))?];
        let [truth_buffer, pred_buffer] = &mut self.buffers;
        let sides = [
            read_bytes(truth, truth_range, truth_buffer)?,
            read_bytes(pred, pred_range, pred_buffer)?,
        ];
        Some(Block::Flags {
            sides,
            booleans: truth.number_type().is_bool() && pred.number_type().is_bool(),
            codes,
        })
    }
}

fn read_bytes<'a>(
    numbers: &'a Numbers,
    rows: Range<usize>,
    buffer: &'a mut Scratch,
) -> Option<&'a [u8]> {
    let number_type = numbers.number_type();
    (number_type.is_bool() || matches!(number_type, NumberType::U8 | NumberType::I8))
        .then_some(())?;
    match numbers.read(rows, buffer) {
        Ok(Slice::Bool(flags)) => Some(bytemuck::cast_slice(flags)),
        Ok(Slice::I8(bytes)) => Some(bytemuck::cast_slice(bytes)),
        Ok(Slice::U8(bytes)) => Some(bytes),
        _ => None,
    }
}
