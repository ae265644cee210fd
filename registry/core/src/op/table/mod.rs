//! Every op, declared once, in the file of its family. `declare.rs` explains an entry.
//!
//! The entries expand here, so they can use what is imported below and what their files define.
#![allow(unused_imports, reason = "a family may have no public type yet")]

#[macro_use]
mod attention;
#[macro_use]
mod convolutions;
#[macro_use]
mod elementwise;
#[macro_use]
mod images;
#[macro_use]
mod movement;
#[macro_use]
mod products;
#[macro_use]
mod recurrent;
#[macro_use]
mod reductions;
#[macro_use]
mod rope;
#[macro_use]
mod streams;
#[macro_use]
mod training;

pub use self::{
    attention::*, convolutions::*, elementwise::*, images::*, movement::*, products::*,
    recurrent::*, reductions::*, rope::*, streams::*, training::*,
};
use super::example::*;
use super::rules::*;
use super::slots::*;
use super::source::*;
use super::stock::*;
use super::traits::*;
use crate::DType::{self, BF16, F16, F32, I16, I32, I64};
use crate::Layout;

table! {
    movement, elementwise, reductions, products, rope, attention, convolutions, images, recurrent,
    streams, training
}
