mod registry_builder {
    use crate::*;
    fn provider(this: ggbay::RegistryBuilder, provider: impl ggbay::Provider + 'static) -> ggbay::RegistryBuilder { ggbay::RegistryBuilder::provider(this, provider) }
    fn static_backends(this: ggbay::RegistryBuilder, include: bool) -> ggbay::RegistryBuilder { ggbay::RegistryBuilder::static_backends(this, include) }
    fn path(this: ggbay::RegistryBuilder, path: impl Into<PathBuf>) -> ggbay::RegistryBuilder { ggbay::RegistryBuilder::path(this, path) }
    fn default_paths(this: ggbay::RegistryBuilder, search: bool) -> ggbay::RegistryBuilder { ggbay::RegistryBuilder::default_paths(this, search) }
    fn allow_world_writable(this: ggbay::RegistryBuilder, allow: bool) -> ggbay::RegistryBuilder { ggbay::RegistryBuilder::allow_world_writable(this, allow) }
    fn filter(this: ggbay::RegistryBuilder, filter: impl Fn(&ggbay::Source, &str) -> Result<(), String> + Send + Sync + 'static) -> ggbay::RegistryBuilder { ggbay::RegistryBuilder::filter(this, filter) }
    fn build(this: ggbay::RegistryBuilder) -> ggbay::Registry { ggbay::RegistryBuilder::build(this) }
    fn traits() where ggbay::RegistryBuilder: Send + Sync + Unpin {}
}

mod export_plugin_again { use ggbay::export_plugin; }

mod device_handle {
    use crate::*;
    fn device<'s>(this: &'s ggbay::DeviceHandle) -> Arc<dyn ggbay::Device> { ggbay::DeviceHandle::device(this) }
    fn backend<'s>(this: &'s ggbay::DeviceHandle) -> &'s str { ggbay::DeviceHandle::backend(this) }
    fn maker<'s>(this: &'s ggbay::DeviceHandle) -> &'s str { ggbay::DeviceHandle::maker(this) }
    fn source<'s>(this: &'s ggbay::DeviceHandle) -> &'s ggbay::Source { ggbay::DeviceHandle::source(this) }
    fn traits() where ggbay::DeviceHandle: Send + Sync + Unpin + Clone + Deref + Debug {}
}

mod registry {
    use crate::*;
    fn new() -> ggbay::Registry { ggbay::Registry::new() }
    fn empty() -> ggbay::Registry { ggbay::Registry::empty() }
    fn builder() -> ggbay::RegistryBuilder { ggbay::Registry::builder() }
    fn devices<'s>(this: &'s ggbay::Registry) -> Vec<ggbay::DeviceHandle> { ggbay::Registry::devices(this) }
    fn device<'s>(this: &'s ggbay::Registry, index: usize) -> Option<ggbay::DeviceHandle> { ggbay::Registry::device(this, index) }
    fn by_name<'s>(this: &'s ggbay::Registry, name: &str) -> Option<ggbay::DeviceHandle> { ggbay::Registry::by_name(this, name) }
    fn by_kind<'s>(this: &'s ggbay::Registry, kind: ggbay::DeviceKind) -> Option<ggbay::DeviceHandle> { ggbay::Registry::by_kind(this, kind) }
    fn best<'s>(this: &'s ggbay::Registry) -> Option<ggbay::DeviceHandle> { ggbay::Registry::best(this) }
    fn select<'s>(this: &'s ggbay::Registry, selector: &str) -> ggbay::Result<ggbay::DeviceHandle> { ggbay::Registry::select(this, selector) }
    fn report<'s>(this: &'s ggbay::Registry) -> Vec<ggbay::Entry> { ggbay::Registry::report(this) }
    fn register<'s>(this: &'s ggbay::Registry, provider: impl ggbay::Provider + 'static) -> ggbay::Result<Vec<ggbay::DeviceHandle>> { ggbay::Registry::register(this, provider) }
    fn load<'s>(this: &'s ggbay::Registry, path: impl Into<PathBuf>) -> ggbay::Result<Vec<ggbay::DeviceHandle>> { ggbay::Registry::load(this, path) }
    fn unload<'s>(this: &'s ggbay::Registry, path: impl AsRef<Path>) -> bool { ggbay::Registry::unload(this, path) }
    fn user_plugin_dir() -> Option<PathBuf> { ggbay::Registry::user_plugin_dir() }
    fn traits() where ggbay::Registry: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Default + Debug {}
}

mod entry {
    use crate::*;
    fn fields(x: ggbay::Entry) -> (ggbay::Source, Option<String>, ggbay::Outcome, String, bool,) { (x.source, x.backend, x.outcome, x.reason, x.problem,) }
    fn traits() where ggbay::Entry: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq + Eq + Display {}
}

mod outcome {
    use crate::*;
    fn variants(x: ggbay::Outcome) {
        use ggbay::Outcome::*;
        let _ = [Scanned, Missing, Unreadable, Loaded, Outscored, Duplicate, Rejected];
    }
    fn traits() where ggbay::Outcome: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash + Display {}
}

mod source {
    use crate::*;
    fn variants(x: ggbay::Source) {
        use ggbay::Source::*;
        let _ = |a0: PathBuf| Path(a0);
        let _ = [Static];
    }
    fn path<'s>(this: &'s ggbay::Source) -> Option<&'s Path> { ggbay::Source::path(this) }
    fn traits() where ggbay::Source: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq + Eq + Hash + Display {}
}

mod register_backend {
    use crate::*;
    use ggbay::register_backend;
}
