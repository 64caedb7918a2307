//! Finding the requested columns in a Parquet schema.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{Repetition, Type as PhysicalType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use super::page_decoder::{LeafLayout, ValueType};
use super::page_source::catch_panic;
use super::range_index::RangeIndex;
use crate::column::NumberType;
use crate::scan::request::{FileRequest, Role, ScanRequest, ValueKind};

pub enum ColumnOrigin {
    Stored(Box<StoredColumn>),
    RangeIndex(RangeIndex),
    Partition,
}

impl ColumnOrigin {
    pub fn as_stored(&self) -> Option<&StoredColumn> {
        if let Self::Stored(column) = self { Some(column) } else { None }
    }
}

/// A requested column that the file stores.
pub struct StoredColumn {
    /// Its Arrow field, and those of the whole file.
    pub field: FieldRef,
    pub file_fields: Fields,
    pub data_type: Arc<DataType>,
    /// The number of structs that contain it.
    pub struct_depth: usize,
    /// The indices of its leaves in the Parquet schema.
    pub leaves: Vec<usize>,
    /// Set if `PageDecoder` supports its type.
    pub leaf_layout: Option<LeafLayout>,
    pub is_key: bool,
    /// How error messages refer to it.
    pub description: String,
}

/// Returns where the values of each requested column come from.
pub fn resolve_columns(
    request: &ScanRequest,
    file: &FileRequest,
    metadata: &FileMetaData,
) -> ParquetResult<Vec<ColumnOrigin>> {
    let schema = metadata.schema_descr();
    let file_fields = read_arrow_fields(metadata)?;
    let resolve = |(column_index, column): (usize, &crate::scan::request::ColumnRequest)| {
        let Some((path, field)) = find_field(&file_fields, &column.name) else {
            if let Some(index) = RangeIndex::find(metadata, &column.name) {
                request.record_value_kind(column_index, ValueKind::Column);
                return Ok(ColumnOrigin::RangeIndex(index));
            }
            let names: Vec<_> = file_fields.iter().map(|field| field.name().clone()).collect();
            return match request.requires_column(file, column_index) {
                true => Err(column.make_absent_column_error(file, &names).into()),
                false => Ok(ColumnOrigin::Partition),
            };
        };
        if file_fields.iter().filter(|field| *field.name() == path[0]).count() > 1 {
            return Err(column.make_duplicate_column_error(file).into());
        }
        if column.separator.is_some() && field.data_type().is_nested() {
            let problem = format!("{} has a list in each row", column.argument);
            return Err(file.make_error(problem, "omit separator=, which splits strings").into());
        }
        let is_in_field = |&leaf: &usize| schema.columns()[leaf].path().parts().starts_with(&path);
        let leaves: Vec<_> = (0..schema.num_columns()).filter(is_in_field).collect();
        request.record_value_kind(column_index, ValueKind::Column);
        if let (&[leaf], Role::Label, None) = (&leaves[..], column.role, &column.separator)
            && !field.data_type().is_null()
        {
            let is_text = schema.columns()[leaf].physical_type() == PhysicalType::BYTE_ARRAY;
            request.record_value_kind(
                column_index,
                if is_text { ValueKind::TypedString } else { ValueKind::TypedNumber },
            );
        }
        let is_key = matches!(column.role, Role::Key | Role::Id);
        let leaf_layout = match leaves[..] {
            [leaf] => choose_leaf_layout(schema, &schema.columns()[leaf], &field, is_key),
            _ => None,
        };
        Ok(ColumnOrigin::Stored(Box::new(StoredColumn {
            data_type: Arc::new(field.data_type().clone()),
            field,
            file_fields: file_fields.clone(),
            struct_depth: path.len() - 1,
            leaves,
            leaf_layout,
            is_key,
            description: format!("the column '{}' of {file}", column.name),
        })))
    };
    request.columns.iter().enumerate().map(resolve).collect()
}

/// Returns the Arrow fields of a file. INT96 is read in microseconds, which reach the year 9999.
fn read_arrow_fields(metadata: &FileMetaData) -> ParquetResult<Fields> {
    let convert = |key_values| parquet_to_arrow_schema(metadata.schema_descr(), key_values);
    // The Arrow schema that Polars stores can have types that Arrow lacks, such as Int128.
    let schema =
        catch_panic(|| convert(metadata.key_value_metadata())).or_else(|_| convert(None))?;
    let parquet_fields = metadata.schema_descr().root_schema().get_fields();
    let fields =
        schema.fields().iter().zip(parquet_fields).map(|(field, parquet_field)| {
            match field.data_type() {
                DataType::Timestamp(_, zone)
                    if parquet_field.get_physical_type() == PhysicalType::INT96 =>
                {
                    let data_type = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
                    Arc::new(field.as_ref().clone().with_data_type(data_type))
                }
                _ => field.clone(),
            }
        });
    Ok(fields.collect())
}

/// Returns the path and the field that `name` refers to. A field that has the whole name wins over
/// a field of a struct.
fn find_field(fields: &Fields, name: &str) -> Option<(Vec<String>, FieldRef)> {
    if let Some((_, field)) = fields.find(name) {
        return Some((vec![name.into()], field.clone()));
    }
    fields.iter().find_map(|parent| {
        let DataType::Struct(children) = parent.data_type() else { return None };
        let (mut path, field) =
            find_field(children, name.strip_prefix(parent.name())?.strip_prefix('.')?)?;
        path.insert(0, parent.name().clone());
        Some((path, field))
    })
}

fn choose_leaf_layout(
    schema: &SchemaDescriptor,
    leaf: &ColumnDescriptor,
    field: &Field,
    is_key: bool,
) -> Option<LeafLayout> {
    use DataType::*;
    if field.extension_type_name().is_some() || field.dict_is_ordered() == Some(true) {
        return None;
    }
    let (item_type, list_depth) = match field.data_type() {
        List(item) | LargeList(item) | FixedSizeList(item, _) => (item.data_type(), 1),
        item_type => (item_type, 0),
    };
    let item_type = if let Dictionary(_, entry_type) = item_type { entry_type } else { item_type };
    let number = |number_type, byte_count| ValueType::Number { number_type, byte_count };
    let value_type = match (item_type, leaf.physical_type()) {
        (Int8 | Int16 | Int32 | UInt8 | UInt16, PhysicalType::INT32) => number(NumberType::I32, 4),
        (Date32, PhysicalType::INT32) if is_key => number(NumberType::I32, 4),
        (UInt32, PhysicalType::INT32) => number(NumberType::U32, 4),
        (Int64, PhysicalType::INT64) => number(NumberType::I64, 8),
        (UInt64, PhysicalType::INT64) => number(NumberType::U64, 8),
        (Float32, PhysicalType::FLOAT) => number(NumberType::F32, 4),
        (Float64, PhysicalType::DOUBLE) => number(NumberType::F64, 8),
        (Utf8 | LargeUtf8 | Utf8View, PhysicalType::BYTE_ARRAY) => ValueType::String,
        _ => return None,
    };
    let value_level = u8::try_from(leaf.max_def_level()).ok()?;
    let empty_list_level =
        if list_depth == 1 { Some(count_levels_above_list(schema, leaf)?) } else { None };
    (leaf.max_rep_level() == list_depth && cfg!(target_endian = "little")).then_some(LeafLayout {
        value_type,
        value_level,
        empty_list_level,
    })
}

/// Returns the number of optional fields on the path to the repeated field of `leaf`.
fn count_levels_above_list(schema: &SchemaDescriptor, leaf: &ColumnDescriptor) -> Option<u8> {
    let (mut node, mut level) = (schema.root_schema(), 0);
    for name in leaf.path().parts() {
        node = node.get_fields().iter().find(|child| child.name() == name)?;
        match node.get_basic_info().repetition() {
            Repetition::REPEATED => return Some(level),
            Repetition::OPTIONAL => level = level.checked_add(1)?,
            Repetition::REQUIRED => {}
        }
    }
    None
}
