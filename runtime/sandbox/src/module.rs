//! From a module's bytes to compiled code whose imports, exports and functions have been checked.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use wasmtime::component::{Component, InstancePre, Lift, Linker};
use wasmtime::{Config, Engine};
use weir_options::show_size;
use weir_record::threads::lock;
use weir_record::{Limits, Report, Result, Signature};

use crate::cache::Cache;
use crate::describe::Described;
use crate::function::entry_points;
use crate::function_cache::FunctionCache;
use crate::host::{self, Grants, Host};
use crate::instance::{Instance, TICK};
use crate::{describe, trap, wire};

/// The largest module that is compiled.
pub const MAX_MODULE_BYTES: u64 = 256 << 20;

/// From this size on, a module is mostly its language's runtime.
const LARGE_MODULE_BYTES: usize = 1 << 20;

const REBUILD: &str = "build it with `weir build`, from a project that defines its functions with an SDK";

/// Compiles modules, and keeps those that it has compiled by digest.
pub struct Sandbox {
    linker: Linker<Host>,
    cache: Option<Cache>,
    compiled_functions: Arc<FunctionCache>,
    modules: Mutex<HashMap<String, Module>>,
    store: Option<PathBuf>,
}

/// A compiled module. Clones share it.
#[derive(Clone)]
pub struct Module(Arc<Compiled>);

struct Compiled {
    digest: String,
    linked: InstancePre<Host>,
    functions: Vec<Signature>,
}

pub(crate) fn engine(compiled_functions: Arc<FunctionCache>) -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.enable_incremental_compilation(compiled_functions)?;
    config.epoch_interruption(true).concurrency_support(false).wasm_memory64(false);
    // Otherwise its results would depend on the processor, and so differ between a cluster's machines.
    config.relaxed_simd_deterministic(true);
    Engine::new(&config)
}

impl Sandbox {
    /// A sandbox that keeps compiled code under `cache_folder`.
    ///
    /// # Errors
    /// If this machine cannot run WebAssembly.
    pub fn new(cache_folder: Option<&Path>) -> Result<Self> {
        let compiled_functions = Arc::<FunctionCache>::default();
        let engine = engine(compiled_functions.clone()).map_err(Report::internal)?;
        let alive = engine.weak();
        let tick = move || {
            while alive.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        };
        std::thread::Builder::new().name("weir-epochs".into()).spawn(tick).map_err(Report::internal)?;
        let cache = cache_folder.and_then(|folder| Cache::open(folder, &engine));
        let linker = host::linker(&engine).map_err(Report::internal)?;
        Ok(Self { linker, cache, compiled_functions, modules: Mutex::default(), store: None })
    }

    /// Lets it find the modules that it has not loaded in a folder, as [`stored_module`] names them.
    pub fn with_store(self, folder: PathBuf) -> Self {
        Self { store: Some(folder), ..self }
    }

    /// Compiles a component, or finds it in the cache, and asks it for its functions.
    ///
    /// # Errors
    /// If it is not a Weir module, with the way to make it one.
    pub fn load(&self, bytes: &[u8]) -> Result<Module> {
        check_header(bytes)?;
        let digest = digest_of(bytes);
        let linked = self.linker.instantiate_pre(&self.compile(bytes, &digest)?).map_err(|error| {
            Report::invalid("it needs an import that Weir does not offer")
                .detail(format!("{error:#}"))
                .help("a module may import WASI 0.2 and `weir:functions`; remove the code that needs more")
        })?;
        let module = Module(Arc::new(Compiled { functions: functions(&linked)?, digest: digest.clone(), linked }));
        lock(&self.modules).insert(digest, module.clone());
        Ok(module)
    }

    /// A module that has been loaded, or that is in its store.
    ///
    /// # Errors
    /// If it is neither, or the store's file is damaged.
    pub fn module(&self, digest: &str) -> Result<Module> {
        if let Some(loaded) = lock(&self.modules).get(digest) {
            return Ok(loaded.clone());
        }
        let store = self.store.as_ref().ok_or_else(|| Report::internal("a module of the plan has not been loaded"))?;
        self.load(&read_stored_module(store, digest)?)
    }

    /// Forgets all other modules. One that is in use lasts until its instances are gone.
    pub fn retain(&self, is_wanted: impl Fn(&str) -> bool) {
        lock(&self.modules).retain(|digest, _| is_wanted(digest));
    }

    fn compile(&self, bytes: &[u8], digest: &str) -> Result<Component> {
        let engine = self.linker.engine();
        if let Some(component) = self.cache.as_ref().and_then(|cache| cache.load(engine, digest)) {
            return Ok(component);
        }
        let compile = || Component::from_binary(engine, bytes);
        let compiled = match self.cache.as_ref().filter(|_| bytes.len() >= LARGE_MODULE_BYTES) {
            Some(cache) => self.compiled_functions.using(cache, compile),
            None => compile(),
        };
        let component = compiled.map_err(|error| {
            Report::invalid("it is not valid WebAssembly").detail(format!("{error:#}")).help(REBUILD)
        })?;
        if let Some(cache) = &self.cache {
            cache.store(digest, &component);
        }
        Ok(component)
    }
}

/// The SHA-256 of a module's bytes, in hex.
pub fn digest_of(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// A module's file in a store.
pub fn stored_module(store: &Path, digest: &str) -> PathBuf {
    store.join(format!("{digest}.wasm"))
}

/// A module's bytes from a store.
///
/// # Errors
/// If they are gone, or have changed.
pub fn read_stored_module(store: &Path, digest: &str) -> Result<Vec<u8>> {
    let path = stored_module(store, digest);
    let how = match std::fs::read(&path) {
        Ok(bytes) if digest_of(&bytes) == digest => return Ok(bytes),
        Ok(_) => "it does not match its digest".into(),
        Err(error) => error.to_string(),
    };
    Err(Report::failed(format!("cannot use the stored module `{}`: {how}", path.display())).help("upload it again"))
}

fn check_header(bytes: &[u8]) -> Result<()> {
    let report = match bytes {
        _ if bytes.len() as u64 > MAX_MODULE_BYTES => {
            Report::invalid(format!("it is larger than {}", show_size(MAX_MODULE_BYTES))).help("strip its debug info")
        }
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Ok(()),
        [0, b'a', b's', b'm', ..] => Report::invalid("it is a core WebAssembly module, not a component")
            .help("build it with `weir build`, or for the target `wasm32-wasip2`"),
        _ => Report::invalid("it is not WebAssembly").help("name a `.wasm` file, or a project folder to build"),
    };
    Err(report)
}

fn functions(linked: &InstancePre<Host>) -> Result<Vec<Signature>> {
    // A job's own limits may be higher than the default, and this instance is gone in a moment.
    let limits = Limits { memory: 1 << 30, ..Limits::default() };
    let unusable = |why: String| Report::invalid("it is not a Weir module").detail(why).help(REBUILD);
    let missing = |error: wasmtime::Error| unusable(format!("{error:#}"));
    let crashed = |error, host: Option<&Host>| {
        Report::invalid("it cannot list its functions")
            .detail(format!("it {}", trap::crash(&error, host, &limits, false).message))
            .help("mend how it declares them, or the code that runs as it starts")
    };
    let mut instance =
        Instance::new(linked, &limits, &Grants::default(), Arc::default()).map_err(|error| crashed(error, None))?;
    instance.export(wire::MODULE, "describe").map_err(missing)?;
    let mut describe = || {
        Ok(Described {
            plain: described(&mut instance, wire::MODULE)?,
            processes: described(&mut instance, wire::PROCESS)?,
            sources: described(&mut instance, wire::SOURCE)?,
            sinks: described(&mut instance, wire::SINK)?,
        })
    };
    let described = describe().map_err(|error| crashed(error, Some(instance.host())))?;
    let functions = describe::signatures(described).map_err(unusable)?;
    let entries = functions.iter().flat_map(|function| entry_points(function.kind)).copied();
    for (interface, name) in entries.chain([(wire::MODULE, "open"), (wire::MODULE, "close")]) {
        instance.export(interface, name).map_err(missing)?;
    }
    Ok(functions)
}

/// The functions that an interface lists; none if the module lacks it.
fn described<T: Lift + Send + Sync + 'static>(instance: &mut Instance, interface: &str) -> wasmtime::Result<Vec<T>> {
    let Ok(describe) = instance.export(interface, "describe") else { return Ok(Vec::new()) };
    instance.call(describe, (), Limits::default().time)
}

impl Module {
    /// The SHA-256 of its bytes, in hex.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// Its functions.
    pub fn functions(&self) -> &[Signature] {
        &self.0.functions
    }

    pub(crate) fn linked(&self) -> &InstancePre<Host> {
        &self.0.linked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_a_weir_module_is_refused_with_a_remedy() {
        let sandbox = Sandbox::new(None).unwrap();
        let wasm = |text| wat::parse_str(text).unwrap();
        let precompiled = Component::from_binary(sandbox.linker.engine(), &wasm("(component)")).unwrap().serialize();
        for (bytes, cause) in [
            (b"hello".to_vec(), "not WebAssembly"),
            (precompiled.unwrap(), "not WebAssembly"),
            (wasm("(module)"), "not a component"),
            ([wasm("(component)"), vec![1, 200]].concat(), "not valid"),
            (wasm("(component)"), "does not export `describe`"),
            (wasm(r#"(component (import "other:thing/api" (instance (export "f" (func)))))"#), "other:thing/api"),
        ] {
            let shown = sandbox.load(&bytes).err().unwrap().to_string();
            assert!(shown.contains(cause) && shown.contains("help:"), "{shown}");
        }
    }
}
