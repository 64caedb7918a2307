//! For tests: forcing the code paths of `strategy`, and reading which were used.

use pyo3::prelude::*;

use crate::strategy::{CODE_PATH_NAMES, Overrides, Trace};

/// Forces the code paths in `names` wherever they apply, in the whole process. `None` restores
/// automatic selection.
#[pyfunction]
pub fn force_paths(names: Option<Vec<String>>) {
    let overrides = names.map_or(Overrides::NONE, |names| {
        let is_named = |(_, name): &(_, &str)| names.iter().any(|requested| requested == name);
        Overrides::from_paths(CODE_PATH_NAMES.into_iter().filter(is_named).map(|(path, _)| path))
    });
    overrides.install();
}

/// Returns each path's name, and whether it was used since the previous call.
#[pyfunction]
pub fn take_recorded_paths() -> Vec<(&'static str, bool)> {
    let trace = Trace::take_recorded_paths();
    CODE_PATH_NAMES.into_iter().map(|(path, name)| (name, trace.contains(path))).collect()
}
