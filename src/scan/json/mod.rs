//! JSON Lines, and a JSON array of objects. `jiter` validates the text.

mod boundary;
mod objects;
mod surrogates;

pub(super) use boundary::{BlockPosition, find_last_boundary};
pub(super) use objects::parse_block;
