//! Converts an imported Arrow array of any supported type to a `Column`.

use std::ops::Range;
use std::sync::Arc;

use arrow_data::ffi::FFI_ArrowArray as Array;
use arrow_schema::{DataType, Field, TimeUnit};

use super::buffers::{ArraySlice, make_corrupt_array_error, read_offset};
use crate::column::{
    Chunk, Column, Decimals, Decoder, DictionaryValues, Encoding, NumberType, Numbers, Offsets,
    Owner, RowShape, Slice, StoredNumbers, Strided, Text, Values,
};
use crate::error::{Error, Result};
use crate::memory::{self, Scratch};

/// The Arrow type of a key whose values are not labels: a type name, a scale, and a time zone
/// or the parameters of a pandas period.
pub type KeyType = (&'static str, i32, Option<String>);

/// A column, and the parts of its Arrow type that a `Column` does not represent.
#[derive(Clone, Default)]
pub struct ArrowColumn {
    pub column: Column,
    pub key_type: Option<KeyType>,
    /// Whether the column is an ordered dictionary.
    pub ordered: bool,
    /// If the rows are lists of structs: the name and the list column of each struct field. A field
    /// that cannot be read is an error only if it is used.
    pub fields: Vec<(String, Result<Column>)>,
}

/// Creates column views of the Arrow arrays of one argument.
pub struct ColumnViewBuilder<'a> {
    name: &'a str,
    as_key: bool,
    key_type: Option<KeyType>,
    ordered: bool,
    /// The most recent dictionary, keyed by its buffer addresses and extent. It is cached because
    /// chunks usually share one dictionary.
    dictionary: Option<(Vec<usize>, Arc<DictionaryValues>)>,
    /// The field to read from lists of structs.
    struct_field: usize,
    /// The parameters of the column's extension type.
    extension_metadata: Option<String>,
}

impl<'a> ColumnViewBuilder<'a> {
    pub fn new(name: &'a str, as_key: bool) -> Self {
        Self {
            name,
            as_key,
            key_type: None,
            ordered: false,
            dictionary: None,
            struct_field: 0,
            extension_metadata: None,
        }
    }

    /// Views the arrays of type `field` that `read` concatenates. Lists of structs give a column
    /// for each struct field.
    pub fn view_field(
        mut self,
        field: &Field,
        read: impl Fn(&mut Self) -> Result<Column>,
    ) -> Result<ArrowColumn> {
        use DataType::*;
        self.extension_metadata = field.extension_type_metadata().map(String::from);
        let (List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)) = field.data_type()
        else {
            return read(&mut self).map(|column| self.build_arrow_column(column));
        };
        let Struct(struct_fields) = item.data_type() else {
            return read(&mut self).map(|column| self.build_arrow_column(column));
        };
        let mut fields = Vec::new();
        for (index, struct_field) in struct_fields.iter().enumerate() {
            self.struct_field = index;
            fields.push((struct_field.name().clone(), read(&mut self)));
        }
        let column = fields.iter().find_map(|(_, column)| column.as_ref().ok()).cloned();
        Ok(ArrowColumn { column: column.unwrap_or_default(), fields, ..ArrowColumn::default() })
    }

    fn build_arrow_column(self, column: Column) -> ArrowColumn {
        ArrowColumn { column, key_type: self.key_type, ordered: self.ordered, fields: Vec::new() }
    }

    pub fn view_array(&mut self, field: &Field, array: &Arc<Array>) -> Result<Column> {
        self.view_column(field, ArraySlice::from_array(&(array.clone() as Owner), array))
    }

    /// Views column `index` of a record `batch`.
    pub fn view_batch_column(
        &mut self,
        field: &Field,
        batch: &Arc<Array>,
        index: usize,
    ) -> Result<Column> {
        let owner: Owner = batch.clone();
        self.view_struct_field(field, ArraySlice::from_array(&owner, batch), index)
    }

    fn view_struct_field(
        &mut self,
        field: &Field,
        parent: ArraySlice,
        index: usize,
    ) -> Result<Column> {
        if parent.view_validity()?.is_some() {
            return Err(Error::invalid(
                format!("{} has whole records that are null", self.name),
                "drop them first",
            ));
        }
        self.view_column(field, parent.view_child(index)?.slice(parent.start, parent.len)?)
    }

    fn view_column(&mut self, field: &Field, extent: ArraySlice) -> Result<Column> {
        let (data_type, len) = (field.data_type(), extent.len);
        let values = match data_type {
            DataType::FixedSizeList(item, width) => {
                return self.view_fixed_size_lists(field, item, *width as usize, extent);
            }
            _ if len == 0 => return Ok(Column::default()),
            DataType::Null => return Ok(Column::from_values(len, Values::Nulls)),
            DataType::List(item) => return self.view_lists(item, 4, extent),
            DataType::LargeList(item) => return self.view_lists(item, 8, extent),
            DataType::ListView(item) => return self.view_list_views(item, 4, extent),
            DataType::LargeListView(item) => return self.view_list_views(item, 8, extent),
            DataType::RunEndEncoded(ends, values) => {
                let run_ends = extent.view_child(0)?.view_items(
                    ends.data_type().primitive_width().ok_or_else(make_corrupt_array_error)?,
                )?;
                let indices = RunIndexDecoder {
                    run_count: extent.view_child(0)?.len,
                    run_ends,
                    start: extent.start,
                };
                Values::Dictionary(
                    Numbers::Decoded(Arc::new(indices)),
                    self.view_dictionary_values(values, extent.view_child(1)?)?,
                )
            }
            DataType::Dictionary(index, entry) => {
                self.ordered = field.dict_is_ordered() == Some(true);
                // The key type is that of the entries, which an earlier chunk may have set.
                let key_type = self.key_type.take();
                let Values::Numbers(indices) = self.view_values(index, "", extent)? else {
                    return Err(make_corrupt_array_error());
                };
                self.key_type = key_type;
                Values::Dictionary(
                    indices,
                    self.view_dictionary_values(
                        &Field::new("", (**entry).clone(), true),
                        extent.view_dictionary()?,
                    )?,
                )
            }
            _ => self.view_values(
                data_type,
                field.extension_type_name().unwrap_or_default(),
                extent,
            )?,
        };
        Ok(Column::new(vec![Chunk::new(len, values, extent.view_validity()?)], RowShape::Flat))
    }

    fn view_values(
        &mut self,
        data_type: &DataType,
        extension: &str,
        extent: ArraySlice,
    ) -> Result<Values> {
        use DataType::*;
        let item_size = data_type.primitive_width().unwrap_or(0);
        let view_numbers = |number_type| {
            Ok(Values::Numbers(Numbers::Stored(StoredNumbers::new(
                number_type,
                extent.view_items(item_size)?,
            ))))
        };
        let count_fraction_digits = |unit: &TimeUnit| 3 * *unit as i32;
        self.key_type = match data_type {
            _ if !self.as_key => None,
            Int64 if extension == "pandas.period" => {
                Some(("period", 0, self.extension_metadata.clone()))
            }
            Date32 => Some(("date", 0, None)),
            Date64 => Some(("date", 3, None)),
            Timestamp(unit, zone) => {
                Some(("timestamp", count_fraction_digits(unit), zone.as_deref().map(String::from)))
            }
            Time32(unit) | Time64(unit) => Some(("time", count_fraction_digits(unit), None)),
            Duration(unit) => Some(("duration", count_fraction_digits(unit), None)),
            Decimal32(_, scale)
            | Decimal64(_, scale)
            | Decimal128(_, scale)
            | Decimal256(_, scale) => Some(("decimal", (*scale).into(), None)),
            FixedSizeBinary(16) => Some(("uuid", 0, None)),
            _ => None,
        };
        match data_type {
            Boolean => Ok(Values::Numbers(Numbers::Stored(extent.view_bits(1)?))),
            Int8 => view_numbers(if extension == "arrow.bool8" {
                NumberType::Bool
            } else {
                NumberType::I8
            }),
            UInt8 => view_numbers(NumberType::U8),
            Int16 => view_numbers(NumberType::I16),
            UInt16 => view_numbers(NumberType::U16),
            Int32 => view_numbers(NumberType::I32),
            UInt32 => view_numbers(NumberType::U32),
            Int64 => view_numbers(NumberType::I64),
            UInt64 => view_numbers(NumberType::U64),
            Float16 => view_numbers(NumberType::F16),
            Float32 => view_numbers(NumberType::F32),
            Float64 => view_numbers(NumberType::F64),
            Utf8 | Binary => extent.view_text(4).map(Values::Text),
            LargeUtf8 | LargeBinary => extent.view_text(8).map(Values::Text),
            Utf8View | BinaryView => extent.view_string_views().map(Values::Text),
            // In key columns, 128-bit and 256-bit decimals and UUIDs are grouped by their bytes.
            Decimal128(..) | Decimal256(..) | FixedSizeBinary(16) if self.as_key => {
                let items = extent.view_items(item_size.max(16))?;
                Ok(Values::Text(Text::Padded { items, encoding: Encoding::Raw }))
            }
            Decimal32(_, scale)
            | Decimal64(_, scale)
            | Decimal128(_, scale)
            | Decimal256(_, scale) => Ok(Values::Decimals(Decimals {
                items: extent.view_items(item_size)?,
                scale: if self.as_key { 0 } else { (*scale).into() },
            })),
            _ if self.key_type.is_some() => {
                view_numbers(if item_size == 4 { NumberType::I32 } else { NumberType::I64 })
            }
            _ => {
                let type_name =
                    if extension.is_empty() { data_type.to_string() } else { extension.into() };
                let remedy = if data_type.is_nested() {
                    "pass a column of numbers or strings, or of lists of them"
                } else {
                    "convert it to integers or strings"
                };
                Err(Error::invalid(format!("{} has the Arrow type {type_name}", self.name), remedy))
            }
        }
    }

    /// Views the child array of a list array. Nested lists must all have the same length.
    fn view_list_items(&mut self, item: &Field, extent: ArraySlice) -> Result<Column> {
        let items = match item.data_type() {
            DataType::Struct(fields) if self.struct_field < fields.len() => {
                self.view_struct_field(&fields[self.struct_field], extent, self.struct_field)?
            }
            _ => self.view_column(item, extent)?,
        };
        match items.into_dense()? {
            items if items.is_ragged() => Err(Error::invalid(
                format!("{} has lists of lists of different lengths", self.name),
                "flatten each row",
            )),
            items => Ok(items),
        }
    }

    /// Views a list array whose offsets have `offset_size` bytes.
    fn view_lists(
        &mut self,
        item: &Field,
        offset_size: usize,
        extent: ArraySlice,
    ) -> Result<Column> {
        let offsets = extent.view_offsets(offset_size)?;
        let (first_offset, last_offset) =
            (read_offset(offsets.item(0)), read_offset(offsets.item(extent.len)));
        let items = self.view_list_items(
            item,
            extent.view_child(0)?.slice(first_offset, last_offset.saturating_sub(first_offset))?,
        )?;
        let item_shape = items.dimensions()[1..].to_vec();
        let mut stored = (
            StoredNumbers::new(
                if offset_size == 4 { NumberType::I32 } else { NumberType::I64 },
                offsets.clone(),
            ),
            first_offset as i64,
        );
        if !item_shape.is_empty() {
            let width = item_shape.iter().product::<usize>();
            let scaled_offsets = (0..extent.len + 1).map(|row| {
                read_offset(offsets.item(row)).saturating_sub(first_offset).saturating_mul(width)
                    as i64
            });
            stored = (
                StoredNumbers::new(
                    NumberType::I64,
                    Strided::from_vec(memory::collect(scaled_offsets)?),
                ),
                0,
            );
        }
        let offsets = Offsets::new(extent.len, items.len, Some(stored), extent.view_validity()?);
        let lists = Column::new(items.chunks, RowShape::Ragged(Arc::new(offsets)));
        if item_shape.is_empty() {
            Ok(lists)
        } else {
            Ok(lists.into_dense()?.with_row_shape(&item_shape))
        }
    }

    /// Views lists that each have an offset and a size, and so may be in any order or overlap.
    fn view_list_views(
        &mut self,
        item: &Field,
        offset_size: usize,
        extent: ArraySlice,
    ) -> Result<Column> {
        let (offsets, sizes) = (extent.view_items(offset_size)?, extent.view_sizes(offset_size)?);
        let items = self.view_list_items(item, extent.view_child(0)?)?;
        let item_shape = &items.dimensions()[1..];
        let item_len: usize = item_shape.iter().product();
        // Runs of rows that are adjacent in `items` become one chunk.
        let (mut chunks, mut run) = (Vec::new(), 0..0);
        let mut row_offsets = memory::allocate_zeroed::<i64>(extent.len + 1)?;
        for row in 0..extent.len {
            let [start, len] = [&offsets, &sizes]
                .map(|buffer| read_offset(buffer.item(row)).saturating_mul(item_len));
            if start.saturating_add(len) > items.len {
                return Err(make_corrupt_array_error());
            } else if len > 0 && start != run.end {
                items.slice_into(std::mem::replace(&mut run, start..start), &mut chunks)?;
            }
            run.end += len;
            row_offsets[row + 1] = row_offsets[row] + len as i64;
        }
        items.slice_into(run, &mut chunks)?;
        let value_count = row_offsets[extent.len] as usize;
        let row_offsets =
            Some((StoredNumbers::new(NumberType::I64, Strided::from_vec(row_offsets)), 0));
        let offsets = Offsets::new(extent.len, value_count, row_offsets, extent.view_validity()?);
        let lists = Column::new(chunks, RowShape::Ragged(Arc::new(offsets)));
        if item_shape.is_empty() {
            Ok(lists)
        } else {
            Ok(lists.into_dense()?.with_row_shape(item_shape))
        }
    }

    fn view_fixed_size_lists(
        &mut self,
        field: &Field,
        item: &Field,
        width: usize,
        extent: ArraySlice,
    ) -> Result<Column> {
        let items = self.view_list_items(
            item,
            extent.view_child(0)?.slice(extent.start * width, extent.len * width)?,
        )?;
        let tensor_metadata = field
            .extension_type_metadata()
            .filter(|_| field.extension_type_name() == Some("arrow.fixed_shape_tensor"));
        let get_tensor_parameter =
            |key| tensor_metadata.and_then(|json| parse_json_integers(json, key));
        let row_dimensions = get_tensor_parameter("shape")
            .unwrap_or_else(|| [&[width], &items.dimensions()[1..]].concat());
        if row_dimensions.iter().product::<usize>() * extent.len != items.len {
            return Err(make_corrupt_array_error());
        }
        let lists = match extent.view_validity()? {
            None => Column::new(
                items.chunks,
                RowShape::Dense([&[extent.len], &row_dimensions[..]].concat()),
            ),
            validity => {
                let row_shape =
                    RowShape::Ragged(Arc::new(Offsets::new(extent.len, items.len, None, validity)));
                let lists = Column::new(items.chunks, row_shape);
                if row_dimensions.len() == 1 {
                    lists
                } else {
                    lists.into_dense()?.with_row_shape(&row_dimensions[1..])
                }
            }
        };
        let Some(order) = get_tensor_parameter("permutation").filter(|order| !order.is_sorted())
        else {
            return Ok(lists);
        };
        lists
            .transpose(
                &[0].into_iter().chain(order.iter().map(|axis| axis + 1)).collect::<Vec<_>>(),
            )
            .ok_or_else(make_corrupt_array_error)
    }

    fn view_dictionary_values(
        &mut self,
        field: &Field,
        extent: ArraySlice,
    ) -> Result<Arc<DictionaryValues>> {
        let buffers =
            (0..extent.array.num_buffers()).map(|index| extent.array.buffer(index).addr());
        let cache_key: Vec<_> = buffers.chain([extent.start, extent.len]).collect();
        if let Some((_, entries)) = self.dictionary.as_ref().filter(|(cached_key, _)| {
            *cached_key == cache_key && extent.array.dictionary().is_none()
        }) {
            return Ok(entries.clone());
        }
        let column = self.view_column(field, extent)?;
        if !matches!(column.row_shape, RowShape::Flat) {
            return Err(Error::invalid(
                format!("{} is a dictionary of lists", self.name),
                "decode it first",
            ));
        }
        Ok(self
            .dictionary
            .insert((
                cache_key,
                Arc::new(DictionaryValues { chunks: column.chunks, parsed: Vec::new() }),
            ))
            .1
            .clone())
    }
}

/// Returns the list of integers under `key` in `json`, a tensor type's extension metadata.
fn parse_json_integers(json: &str, key: &str) -> Option<Vec<usize>> {
    let parameters: serde_json::Value = serde_json::from_str(json).ok()?;
    parameters.get(key)?.as_array()?.iter().map(|value| Some(value.as_u64()? as usize)).collect()
}

/// Decodes the run index of each row of a run-end encoded array: a binary search for the first
/// row's run, then a linear scan.
struct RunIndexDecoder {
    run_ends: Strided,
    run_count: usize,
    /// The offset of the array's first row.
    start: usize,
}

impl Decoder for RunIndexDecoder {
    fn decode<'a>(&self, rows: Range<usize>, out: &'a mut Scratch) -> Result<Slice<'a>> {
        let (run_indices, first_row) =
            (out.get_slice_mut::<i64>(rows.len())?, self.start + rows.start);
        let get_run_end = |run: usize| {
            if run < self.run_count { read_offset(self.run_ends.item(run)) } else { usize::MAX }
        };
        let (mut run, mut high, mut filled_count) = (0, self.run_count, 0);
        while run < high {
            let middle = (run + high) / 2;
            (run, high) =
                if get_run_end(middle) > first_row { (run, middle) } else { (middle + 1, high) };
        }
        while filled_count < run_indices.len() {
            let fill_end =
                get_run_end(run).saturating_sub(first_row).clamp(filled_count, run_indices.len());
            run_indices[filled_count..fill_end].fill(run as i64);
            (run, filled_count) = (run + 1, fill_end);
        }
        Ok(Slice::I64(run_indices))
    }

    fn number_type(&self) -> NumberType {
        NumberType::I64
    }
}
