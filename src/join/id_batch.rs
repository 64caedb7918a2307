//! The ids of one batch of a table, until the ids of all tables decide their types.

use super::hash_join::Join;
use super::id_types::{IdKinds, is_typed_among_text, may_be_missing_or_rounded};
use super::ids::Ids;
use crate::column::arrow::KeyType;
use crate::column::{Column, NumberType, Values};
use crate::error::{Argument, Error, Result};
use crate::interrupt;
use crate::label::Label;
use crate::threads::Threads;

/// The case of a batch's UUIDs is that of its first rows, since a writer uses only one.
const UUID_SAMPLE_ROWS: usize = 64;

#[derive(Default)]
pub struct IdBatch {
    pub ids: Ids,
    /// One for each id column.
    kinds: Vec<IdKinds>,
}

impl From<Ids> for IdBatch {
    fn from(ids: Ids) -> Self {
        Self { ids, kinds: Vec::new() }
    }
}

impl IdBatch {
    /// Reads the id of each row from `columns`, which have one value per row.
    pub fn from_columns(columns: &[Column], key_types: &[Option<KeyType>]) -> Result<Self> {
        let components = columns.iter().zip(key_types);
        let components = components.map(|(column, key_type)| Ids::from_column(column, key_type));
        let components = components.collect::<Result<Vec<_>>>()?;
        let kinds = components.iter().zip(columns).map(|(ids, column)| find_kinds(ids, column));
        let kinds = kinds.collect::<Result<_>>()?;
        Ok(Self { ids: Ids::from_components(components)?, kinds })
    }

    /// Disables the typing of text in the id columns at `column_indices`.
    pub fn mark_verbatim(&mut self, column_indices: &[usize]) {
        for (index, kinds) in self.kinds.iter_mut().enumerate() {
            kinds.is_verbatim = column_indices.contains(&index);
        }
    }

    /// Returns the ids with the normal form of each column in which `kinds` requires it.
    fn normalize(self, kinds: &[IdKinds]) -> Result<Ids> {
        if !kinds.iter().zip(&self.kinds).any(|(kinds, &batch)| kinds.needs_normalization(batch)) {
            return Ok(self.ids);
        }
        let mut components: Vec<_> = kinds.iter().map(|_| Ids::default()).collect();
        for row in 0..self.ids.row_count() {
            interrupt::check_interrupt_periodically(row)?;
            let values = self.ids.decode(row)?.into_iter().zip(kinds);
            for ((value, kinds), component) in values.zip(&mut components) {
                match value {
                    Label::Text(text) => {
                        let normal_form = kinds.normalize_id(&text);
                        let normal_form = normal_form.map_err(|error| locate_error(error, row));
                        component.push_string(normal_form?.as_bytes())?
                    }
                    value => component.push_label(&value)?,
                }
            }
        }
        Ids::from_components(components)
    }
}

fn locate_error(error: Error, row: usize) -> Error {
    error.map_location(|location| (location.argument, location.row) = (Argument::On, Some(row)))
}

/// Returns the least magnitude at which `values` cannot tell consecutive integers apart.
fn get_precision_limit(values: &Values) -> Option<f64> {
    let Values::Numbers(numbers) = values else { return None };
    let significand_bits = match numbers.number_type() {
        NumberType::BF16 => 8,
        NumberType::F16 => 11,
        NumberType::F32 => 24,
        NumberType::F64 => 53,
        _ => return None,
    };
    Some(2f64.powi(significand_bits))
}

/// Returns the kinds of `component`, which has the ids of `column`.
fn find_kinds(component: &Ids, column: &Column) -> Result<IdKinds> {
    let mut kinds = IdKinds::default();
    for chunk in column.chunks.iter() {
        kinds.add_rounded_magnitude(get_precision_limit(&chunk.values));
    }
    if let Ids::Integers(values) = component {
        kinds.has_number = !values.is_empty();
        return Ok(kinds);
    }
    for row in 0..component.row_count() {
        interrupt::check_interrupt_periodically(row)?;
        match component.get_string(row) {
            Some(text) => kinds.add_string(text),
            None => kinds.has_number = true,
        }
        if kinds.is_text() {
            break;
        }
    }
    let sample_rows = 0..component.row_count().min(UUID_SAMPLE_ROWS);
    sample_rows.filter_map(|row| component.get_string(row)).for_each(|id| kinds.add_uuid_case(id));
    kinds.has_uncommon_text = component.find_strings(*b"+\\#").any(is_typed_among_text);
    Ok(kinds)
}

/// Returns the kinds of each id column in all of `batches`.
fn merge_kinds<'a>(batches: impl Iterator<Item = &'a IdBatch>) -> Vec<IdKinds> {
    batches
        .map(|batch| batch.kinds.clone())
        .reduce(|left, right| left.into_iter().zip(right).map(|(a, b)| a.merge(b)).collect())
        .unwrap_or_default()
}

/// Names the table in an `error` about an id. The error's row is relative to `rows_before`.
fn name_table(error: Error, name: &str, rows_before: usize) -> Error {
    match error {
        Error::Value(_) => {
            let detail = error.offset_row(Some(rows_before)).to_detail();
            Error::invalid(format!("in {name}, {}", detail.problem), detail.remedy)
        }
        error => error,
    }
}

/// Rejects the id at `row` of `ids`, which repeats an id of a table with these `kinds`, if it is a
/// missing value or has lost digits.
fn validate_repeated_id(ids: &Ids, row: usize, kinds: &[IdKinds]) -> Result<()> {
    // Decoding allocates, so the ids that cannot be rejected are not decoded.
    let may_be_rounded = kinds.iter().any(|kinds| kinds.min_rounded_magnitude.is_some());
    if !may_be_rounded && !may_be_missing_or_rounded(ids.get_encoded_bytes(row)) {
        return Ok(());
    }
    let mut values = ids.decode(row)?.into_iter().zip(kinds);
    values.try_for_each(|(value, column)| column.validate_repeated_value(&value, kinds.len() == 1))
}

/// Returns the normalized ids of all `tables`, each of which is a name and its batches, and their
/// join.
pub fn join_tables(tables: Vec<(String, Vec<IdBatch>)>, threads: Threads) -> Result<(Ids, Join)> {
    let kinds = merge_kinds(tables.iter().flat_map(|(_, batches)| batches));
    let (mut normalized, mut row_counts, mut table_kinds) = (Vec::new(), Vec::new(), Vec::new());
    for (name, batches) in tables {
        let (batch_kinds, mut row_count) = (merge_kinds(batches.iter()), 0);
        for batch in batches {
            let ids = batch.normalize(&kinds).map_err(|e| name_table(e, &name, row_count))?;
            row_count += ids.row_count();
            normalized.push(ids);
        }
        row_counts.push(row_count);
        table_kinds.push((name, batch_kinds));
    }
    let ids = Ids::concatenate(normalized)?;
    let join = Join::new(&ids, &row_counts, threads)?;
    let mut table_start = 0;
    for (table_index, (name, kinds)) in table_kinds.iter().enumerate() {
        for (index, &[row, _]) in join.duplicates[table_index].iter().enumerate() {
            interrupt::check_interrupt_periodically(index)?;
            validate_repeated_id(&ids, table_start + row as usize, kinds)
                .map_err(|error| name_table(locate_error(error, row as usize), name, 0))?;
        }
        table_start += row_counts[table_index];
    }
    Ok((ids, join))
}
