//! Zero-copy views of input data. A read copies at most one block of rows.

#[cfg(feature = "arrow")]
pub mod arrow;
mod chunk;
mod chunked;
mod decimals;
mod numbers;
mod offsets;
mod owned;
mod shape;
mod strided;
mod text;

pub use chunk::{Chunk, DictionaryValues, Item, Objects, Rounding, Validity, Values};
pub use chunked::{Column, RowShape};
pub use decimals::Decimals;
pub(crate) use numbers::with_slice;
pub use numbers::{Decoder, NumberType, Numbers, Slice, StoredNumbers, make_inexact_score_error};
pub use offsets::Offsets;
pub use owned::{
    IndexType, make_dictionary_column, make_float_column, make_integer_column, make_list_shape,
    make_validity, split_strings, store_indices,
};
pub use shape::make_shape_mismatch_error;
pub use strided::{Axis, AxisTransform, Owner, Strided};
pub use text::{Encoding, StoredStr, StrVisitor, Text};
