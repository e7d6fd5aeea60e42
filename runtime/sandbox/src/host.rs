//! What a guest can reach: a clock, random numbers, its log, and the folders and services that it has been granted.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use wasmtime::component::{Linker, ResourceTable};
use wasmtime::{Engine, ResourceLimiter};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::filesystem::{WasiFilesystem, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::{cli, filesystem, sockets};
use wasmtime_wasi::sockets::{SocketAddrUse, WasiSockets, WasiSocketsView};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};
use weir_record::{Collections, Destinations};

use crate::log::{Log, shorten};
use crate::network::{self, Network, Requests, Sockets};
use crate::trap::Stop;
use crate::wire;

/// How many streams, timers and other handles a guest may hold at once.
const MAX_HANDLES: usize = 10_000;

/// How many random bytes a guest may ask for at once.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What a function may reach beyond the sandbox.
#[derive(Default)]
pub struct Grants {
    /// Where it may connect.
    pub network: Destinations,
    /// The open folders that it may read, each with the name that it has for it.
    pub folders: Vec<(String, File)>,
}

/// The host's side of one instance.
pub struct Host {
    wasi: WasiCtx,
    http: (WasiHttpCtx, Requests),
    pub handles: ResourceTable,
    pub network: Network,
    pub tcp: Sockets,
    /// How many more bytes its memories and tables may take.
    allowance: u64,
    cancelled: Arc<AtomicBool>,
    /// When the current call must end.
    pub deadline: Instant,
    pub log: Log,
    /// The guest's own words on why it trapped.
    pub explanation: Option<String>,
    /// Whether asking for its folders would show that it wants a file which it cannot have.
    would_lack_files: bool,
    /// Whether it has. A guest's runtime asks only once, so this holds for all later calls.
    lacks_files: bool,
    /// The lists and maps of the current call, if it is of a process function.
    pub collections: Option<Arc<dyn Collections>>,
}

impl Host {
    pub fn new(memory: u64, grants: &Grants, cancelled: Arc<AtomicBool>) -> wasmtime::Result<Self> {
        let (log, network) = (Log::default(), Network::new(&grants.network));
        let mut wasi = WasiCtx::builder();
        wasi.stdout(log.clone()).stderr(log.clone()).max_random_size(MAX_RANDOM_BYTES);
        wasi.allow_tcp(network.allows_tcp()).allow_ip_name_lookup(network.allows_tcp()).allow_udp(false);
        // Where to is checked as a connection starts. It binds itself first, to no port in particular.
        wasi.socket_addr_check(|address, purpose| {
            let is_binding = matches!(purpose, SocketAddrUse::TcpBind) && address.port() == 0;
            Box::pin(std::future::ready(is_binding || matches!(purpose, SocketAddrUse::TcpConnect)))
        });
        for (name, folder) in &grants.folders {
            wasi.preopened_dir(format!("/proc/self/fd/{}", folder.as_raw_fd()), name, FsPerms::ReadOnly)?;
        }
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        Ok(Self {
            wasi: wasi.build(),
            http: (WasiHttpCtx::new(), Requests(network.clone())),
            handles,
            network,
            tcp: Sockets::default(),
            allowance: memory,
            cancelled,
            deadline: Instant::now(),
            log,
            explanation: None,
            would_lack_files: grants.folders.is_empty(),
            lacks_files: false,
            collections: None,
        })
    }

    /// What it has tried and may not, as a clause.
    pub fn refusal(&self) -> Option<String> {
        let files = "it reached for a file, which the sandbox does not allow without `read` in its `allow`";
        self.network.refusal().or_else(|| self.lacks_files.then(|| files.into()))
    }

    /// Gives a failure to instantiate the guest's own words, if it has printed any. A Go module runs its `init` then.
    pub fn explain_start(&self, error: wasmtime::Error) -> wasmtime::Error {
        let printed = self.log.take_lines(true);
        let is_explained = !printed.is_empty() && error.downcast_ref::<Stop>().is_none();
        if is_explained { wasmtime::format_err!("{}", printed.join("\n")) } else { error }
    }

    /// Why the current call must stop, if it must.
    pub fn stop(deadline: Instant, cancelled: &AtomicBool) -> Option<Stop> {
        let late = || (Instant::now() >= deadline).then_some(Stop::Time);
        cancelled.load(Ordering::Relaxed).then_some(Stop::Cancelled).or_else(late)
    }

    pub fn cancelled(&self) -> &Arc<AtomicBool> {
        &self.cancelled
    }

    /// Fails rather than refuses: a guest's allocator would turn a refusal into a trap that names no cause.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.allowance = self.allowance.checked_sub(bytes as u64).ok_or(Stop::Memory)?;
        Ok(true)
    }

    fn ask(&self, ask: impl FnOnce(&dyn Collections) -> Option<Vec<u8>>) -> wasmtime::Result<(Vec<u8>,)> {
        let bytes = self.collections.as_deref().and_then(ask);
        Ok((bytes.ok_or_else(|| wasmtime::format_err!("it asked for state that is not part of this call"))?,))
    }
}

impl WasiHttpView for Host {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http.0, hooks: &mut self.http.1, table: &mut self.handles }
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

impl ResourceLimiter for Host {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        64
    }

    /// Each memory reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}

/// Every import that a module may have.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::<Host>::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    linker.instance(wire::HOST)?.func_wrap("explain-trap", |mut store, (reason,): (String,)| {
        store.data_mut().explanation = Some(shorten(reason));
        Ok(())
    })?;
    let mut state = linker.instance(wire::STATE)?;
    state.func_wrap("read", |store, (state, slot): (u32, u32)| {
        store.data().ask(|own| own.read(state as usize, slot as usize))
    })?;
    state.func_wrap("look-up", |store, (state, slot, key): (u32, u32, Vec<u8>)| {
        store.data().ask(|own| own.look_up(state as usize, slot as usize, &key))
    })?;

    // The same again, but taking note, so that the error that follows can say why the file or socket was not there.
    linker.allow_shadowing(true);
    filesystem::preopens::add_to_linker::<Host, WasiFilesystem>(&mut linker, |host| {
        host.lacks_files = host.would_lack_files;
        host.filesystem()
    })?;
    // Only the adapter of WASI preview 1 asks for this, and then for the folders too, whatever the guest wants.
    cli::stdin::add_to_linker::<Host, WasiCli>(&mut linker, |host| {
        host.would_lack_files = false;
        host.cli()
    })?;
    sockets::tcp_create_socket::add_to_linker::<Host, WasiSockets>(&mut linker, |host| {
        if !host.network.allows_tcp() {
            host.network
                .refuse("it reached for the network, which the sandbox does not allow without `tcp` in its `allow`");
        }
        host.sockets()
    })?;
    sockets::udp_create_socket::add_to_linker::<Host, WasiSockets>(&mut linker, |host| {
        host.network.refuse("it reached for the network by UDP, which the sandbox does not allow");
        host.sockets()
    })?;
    network::add_to_linker(&mut linker)?;
    Ok(linker)
}
