//! Plans for devices that this machine does not have.

mod convolutions;
mod foresight;
mod layers;
mod patches;
mod probes;
mod products;
mod recorder;
mod sources;
mod trains;
