//! A pandas `RangeIndex`, which pandas stores in the file's metadata and not as a column.

use std::ops::Range;

use parquet::file::metadata::FileMetaData;
use serde_json::Value;

use crate::column::{Column, make_integer_column};
use crate::error::Result;
use crate::memory;

pub struct RangeIndex {
    start: i64,
    step: i64,
}

impl RangeIndex {
    /// Returns the index called `name`, if it has one value for each row. A tool that filters or
    /// splits a file copies its metadata, so that the index no longer describes the rows.
    pub fn find(metadata: &FileMetaData, name: &str) -> Option<Self> {
        let entry = metadata.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
        let pandas: Value = serde_json::from_str(entry.value.as_ref()?).ok()?;
        let mut indexes = pandas["index_columns"].as_array()?.iter();
        let index = indexes.find(|index| index["kind"] == "range" && index["name"] == name)?;
        let [start, stop, step] = ["start", "stop", "step"].map(|key| index[key].as_i64());
        let (start, stop, step) = (start?, stop?, step.filter(|&step| step != 0)?);
        let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        let len = (distance.max(0) as u128).div_ceil(step.unsigned_abs().into());
        (len == metadata.num_rows() as u128).then_some(Self { start, step })
    }

    pub fn make_column(&self, rows: Range<usize>) -> Result<Column> {
        let values = rows.map(|row| self.start.wrapping_add(self.step.wrapping_mul(row as i64)));
        Ok(make_integer_column(memory::collect(values)?))
    }
}
