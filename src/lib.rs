//! The core of `fbeta`. Sources read columns and produce blocks of codes, one driver counts the
//! blocks, and metrics are computed from the counts.
//!
//! Each module imports only the modules declared above it. Only `bindings` depends on Python.
#![deny(unsafe_code)]

pub mod error;

pub mod interrupt;

pub mod memory;
pub mod sum;

pub mod label;
pub mod threads;

pub mod pipeline;

pub mod kernel;

pub mod column;
pub mod strategy;

pub mod encode;

pub mod source;

pub mod count;

#[cfg(feature = "scan")]
pub mod scan;

#[cfg(feature = "scan")]
pub mod join;

pub mod metric;

#[cfg(feature = "python")]
mod bindings;
