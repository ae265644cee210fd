//! Discovery, the report and the import of plugins, with real files and real libraries.
#![cfg(target_os = "linux")]

mod blas;
mod cli;
mod commands;
mod discovery;
mod doctor;
mod example;
mod life_cycle;
mod meanings;
mod privileged;
mod rejection;
mod rpc;
mod sandbox;
mod settings;
mod stock;
mod vendors;
