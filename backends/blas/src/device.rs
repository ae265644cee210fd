//! The provider, its one device, and that device's streams.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use ggbay_core::__private::{is_privileged, settings};
use ggbay_core::{
    Backend, Bound, BufferType, Device, DeviceInfo, DeviceKind, HostBufferType, Provider, Result,
    Signature,
};

use crate::cblas::Cblas;
use crate::product::{self, Workspace};
use crate::vendor;

/// Offers the device `BLAS`, if a library is installed.
///
/// ```
/// use ggbay_core::Provider;
///
/// match ggbay_blas::BlasProvider::new().devices() {
///     Ok(devices) => assert_eq!(devices[0].info().name, "BLAS"),
///     Err(why) => println!("no BLAS: {why}"),
/// }
/// ```
#[derive(Default)]
pub struct BlasProvider {
    device: OnceLock<Result<Arc<dyn Device>>>,
}

impl BlasProvider {
    /// A provider that has loaded nothing yet.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Provider for BlasProvider {
    fn name(&self) -> &str {
        "BLAS"
    }

    fn maker(&self) -> &str {
        "ggbay"
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        let load = || {
            // It names code to run, so a program with raised privileges ignores it.
            let choice = settings::path("GGBAY_BLAS")?.filter(|_| !is_privileged());
            let library = Arc::new(vendor::find(choice.as_ref().map(AsRef::as_ref))?);
            let info = DeviceInfo::new("BLAS", &library.description, DeviceKind::Accelerator);
            Ok(Arc::new(BlasDevice { info, library }) as _)
        };
        Ok(vec![self.device.get_or_init(load).clone()?])
    }
}

struct BlasDevice {
    info: DeviceInfo,
    library: Arc<Cblas>,
}

impl Device for BlasDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(HostBufferType)
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        product::is_possible(signature) && product::pays_off(signature)
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        buffer_type.is_host()
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Ok(Box::new(Workspace::new(self.library.clone(), threads)))
    }
}

impl Backend for Workspace {
    fn compute(&mut self, graph: Bound<'_>) -> Result<()> {
        graph.graph().nodes().iter().try_for_each(|node| {
            let mut operands = graph.host_operands(node)?;
            let (dst, srcs) = operands.split();
            self.run(node.signature(), dst, &srcs)
        })
    }

    fn set_threads(&mut self, threads: NonZeroUsize) {
        self.threads = threads;
    }
}
