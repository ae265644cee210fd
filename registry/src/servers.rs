//! Adds the devices of RPC servers to a catalog.

use std::sync::Arc;

use crate::catalog::{Admitted, Catalog};
use crate::{DeviceHandle, Entry, Error, Outcome, Provider, Result, Source};

const FAMILY: &str = "rpc";

/// The server's devices. What came of the attempt replaces any earlier failure in the report.
pub(crate) fn connect(catalog: &mut Catalog, endpoint: &str) -> Result<Vec<DeviceHandle>> {
    let source = Source::Server(endpoint.into());
    catalog.report.retain(|entry| entry.source != source || !entry.problem);
    admit(catalog, endpoint, &source).map_err(|error| {
        let entry = Entry::new(source, Outcome::Rejected, error.to_string());
        catalog.note(Entry { backend: Some("RPC".into()), ..entry });
        let kind = if let Error::Invalid(_) = error { Error::Invalid } else { Error::Unavailable };
        kind(format!("cannot connect to {endpoint:?}: {error}"))
    })
}

fn admit(catalog: &mut Catalog, endpoint: &str, source: &Source) -> Result<Vec<DeviceHandle>> {
    let refused = |entry: Entry| Error::Unavailable(entry.reason);
    catalog.permits(source, FAMILY).map_err(refused)?;
    let client = catalog.backends.iter().find_map(|backend| backend.client);
    let is_server = |backend: &&Admitted| matches!(backend.source, Source::Server(_));
    let servers = || catalog.backends.iter().filter(is_server).map(|backend| &backend.devices);
    let server = client.ok_or_else(|| no_library(catalog))?;
    let server = server.connect(endpoint, servers().flatten().count())?;

    // A description is the server's address in numbers, however its name was spelt.
    let address = server.devices()?.first().map(|device| device.info().description.clone());
    let same = |device: &DeviceHandle| Some(&device.info().description) == address.as_ref();
    if let Some(known) = servers().find(|devices| devices.iter().any(same)) {
        return Ok(known.clone());
    }
    let started = catalog.start(Arc::new(server), source.clone(), FAMILY).map_err(refused)?;
    catalog.admit(started);
    catalog.settle_names();
    Ok(catalog.backends.last().map(|backend| backend.devices.clone()).unwrap_or_default())
}

fn no_library(catalog: &Catalog) -> Error {
    let mut text = String::from(
        "ggml's RPC library is not loaded: give libggml-rpc, of a llama.cpp that was built with \
         GGML_RPC=ON, as a plugin or in GGML_BACKEND_PATH",
    );
    let files = catalog.report.iter().filter(|entry| entry.source.path().is_some());
    for entry in files.filter(|entry| entry.problem) {
        text += &format!("; {}: {}", entry.source, entry.reason);
    }
    Error::Unavailable(text)
}
