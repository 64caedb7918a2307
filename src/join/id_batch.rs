//! The ids of one batch of a table, until the ids of all tables decide their types.

use super::id_types::{IdKinds, normalize_id};
use super::ids::Ids;
use crate::column::Column;
use crate::column::arrow::KeyType;
use crate::error::{Argument, Error, Result};
use crate::interrupt;
use crate::label::Label;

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
        let kinds = components.iter().map(find_kinds).collect::<Result<_>>()?;
        Ok(Self { ids: Ids::from_components(components)?, kinds })
    }

    /// Returns the ids with the normal form of each column in which `kinds` requires it.
    fn normalize(self, kinds: &[IdKinds]) -> Result<Ids> {
        if !kinds.iter().any(|kinds| kinds.needs_normalization()) {
            return Ok(self.ids);
        }
        let mut components: Vec<_> = kinds.iter().map(|_| Ids::default()).collect();
        for row in 0..self.ids.row_count() {
            interrupt::check_interrupt_periodically(row)?;
            let values = self.ids.decode(row)?.into_iter().zip(kinds);
            for ((value, kinds), component) in values.zip(&mut components) {
                match value {
                    Label::Text(text) if kinds.needs_normalization() => {
                        let normal_form = normalize_id(&text).map_err(|error| {
                            error.map_location(|location| {
                                (location.argument, location.row) = (Argument::On, Some(row))
                            })
                        });
                        component.push_string(normal_form?.as_bytes())?
                    }
                    value => component.push_label(&value)?,
                }
            }
        }
        Ids::from_components(components)
    }
}

fn find_kinds(component: &Ids) -> Result<IdKinds> {
    let mut kinds = IdKinds::default();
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
    Ok(kinds)
}

/// Returns the normalized ids of all `tables`, each of which is a name and its batches.
pub fn concatenate_tables(tables: Vec<(String, Vec<IdBatch>)>) -> Result<Ids> {
    let kinds_by_batch =
        tables.iter().flat_map(|(_, batches)| batches).map(|batch| batch.kinds.clone());
    let kinds = kinds_by_batch
        .reduce(|left, right| left.into_iter().zip(right).map(|(a, b)| a.merge(b)).collect())
        .unwrap_or_default();
    let mut normalized = Vec::new();
    for (name, batches) in tables {
        let mut rows_before = 0;
        for batch in batches {
            let ids = batch.normalize(&kinds).map_err(|error| match error {
                Error::Value(_) => {
                    let detail = error.offset_row(Some(rows_before)).to_detail();
                    Error::invalid(format!("in {name}, {}", detail.problem), detail.remedy)
                }
                error => error,
            })?;
            rows_before += ids.row_count();
            normalized.push(ids);
        }
    }
    Ids::concatenate(normalized)
}
