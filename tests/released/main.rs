//! Uses each public item of release 6ab4347 with its type, so it compiles only while all of them
//! still work: signatures, constness, fields, variants, trait impls and required methods.
//!
//! The modules were generated from that release's rustdoc JSON. Add to them at a release, and
//! never change a line to make it pass.
#![allow(unused, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::any::Any;
use std::fmt::Debug;
use std::fmt::Display;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::ops::DerefMut;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::panic::UnwindSafe;
use std::path::Path;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Arc;

use ggbay::op;

#[rustfmt::skip]
mod core;
#[rustfmt::skip]
mod others;
#[rustfmt::skip]
mod registry;
#[rustfmt::skip]
mod runtime;
