//! `wasi:sockets`, cut down to connecting to what is listed. A listed name opens the addresses that it was found at.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{Host as _, HostResolveAddressStream, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{self, ErrorCode, IpAddress, IpSocketAddress};
use wasmtime_wasi::p2::bindings::sockets::tcp::HostTcpSocket;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, TcpSocket};
use wasmtime_wasi::p2::{SocketResult, StreamError, StreamResult, pipe};
use wasmtime_wasi::sockets::WasiSocketsView;

use super::Link;
use crate::host::Host;

const TCP: &str = "wasi:sockets/tcp@0.2.12";
const LOOKUP: &str = "wasi:sockets/ip-name-lookup@0.2.12";

/// How many addresses of names an instance may have before they are forgotten, and must be looked up again.
const MOST_FOUND: usize = 10_000;

#[derive(Default)]
pub struct Sockets {
    /// What each look-up and each socket that has begun to connect is for, by its handle.
    links: HashMap<u32, Link>,
    found: HashSet<(IpAddr, std::sync::Arc<str>)>,
}

type Streams = (Resource<DynInputStream>, Resource<DynOutputStream>);

impl Host {
    fn look_up(
        &mut self,
        of: Resource<network::Network>,
        name: String,
    ) -> SocketResult<Resource<ResolveAddressStream>> {
        if name.parse::<IpAddr>().is_err() && !self.network.allowed.tcp.iter().any(|it| it.has_host(&name)) {
            self.network.refuse(format!("it looked up `{name}`, which is not under `tcp` in its `allow`"));
            return Err(ErrorCode::PermanentResolverFailure.into());
        }
        let link = self.network.link(&name);
        let stream = self.sockets().resolve_addresses(of, name).inspect_err(|_| link.fail("cannot be looked up"))?;
        self.tcp.links.insert(stream.rep(), link);
        Ok(stream)
    }

    fn next_address(&mut self, stream: Resource<ResolveAddressStream>) -> SocketResult<Option<IpAddress>> {
        let (handle, next) = (stream.rep(), self.sockets().resolve_next_address(stream));
        self.note(handle, &next, |link, fault| link.fail(format!("cannot be looked up: {fault}")));
        let address = match next {
            Ok(Some(IpAddress::Ipv4(parts))) => IpAddr::from(<[u8; 4]>::from(parts)),
            Ok(Some(IpAddress::Ipv6(parts))) => IpAddr::from(<[u16; 8]>::from(parts)),
            _ => return next,
        };
        if self.tcp.found.len() >= MOST_FOUND {
            self.tcp.found.clear();
        }
        self.tcp.found.extend(self.tcp.links.get(&handle).map(|link| (address, link.peer.clone())));
        next
    }

    fn start_connect(
        &mut self,
        socket: Resource<TcpSocket>,
        of: Resource<network::Network>,
        address: IpSocketAddress,
    ) -> SocketResult<()> {
        let (handle, peer) = (socket.rep(), SocketAddr::from(address));
        let is_listed = |host: &str| self.network.allowed.tcp.iter().any(|it| it.has(host, peer.port()));
        let mut names = self.tcp.found.iter().filter(|(address, _)| *address == peer.ip());
        if !is_listed(&peer.ip().to_string()) && !names.any(|(_, name)| is_listed(name)) {
            self.network.refuse(format!("it tried to connect to {peer}, which is not under `tcp` in its `allow`"));
            return Err(ErrorCode::AccessDenied.into());
        }
        self.tcp.links.insert(handle, self.network.link(peer));
        let started = HostTcpSocket::start_connect(&mut self.sockets(), socket, of, address);
        self.note(handle, &started, |link, fault| link.set_connected(Some(fault)));
        started
    }

    fn finish_connect(&mut self, socket: Resource<TcpSocket>) -> SocketResult<Streams> {
        let (handle, finished) = (socket.rep(), HostTcpSocket::finish_connect(&mut self.sockets(), socket));
        self.note(handle, &finished, |link, fault| link.set_connected(Some(fault)));
        let (input, output) = finished?;
        if let Some(link) = self.tcp.links.remove(&handle) {
            link.set_connected(None::<&str>);
            let place = self.handles.get_mut(&input)?;
            let inner = std::mem::replace(place, Box::new(pipe::ClosedInputStream));
            *place = Box::new(Incoming { inner, link: link.clone(), has_answered: false });
            let (place, link) = (self.handles.get_mut(&output)?, self.network.link(&link.peer));
            *place = Box::new(Outgoing { inner: std::mem::replace(place, Box::new(pipe::ClosedOutputStream)), link });
        }
        Ok((input, output))
    }

    fn note<T>(&self, handle: u32, outcome: &SocketResult<T>, fail: impl FnOnce(&Link, String)) {
        let Some(link) = self.tcp.links.get(&handle) else { return };
        let code = outcome.as_ref().err().and_then(|error| error.downcast_ref());
        link.set_awaited(code == Some(&ErrorCode::WouldBlock));
        if let Some(code) = code.filter(|&&code| code != ErrorCode::WouldBlock) {
            fail(link, code.name().replace('-', " "));
        }
    }
}

/// A code goes to the guest, and anything else is a trap.
fn returned<T>(outcome: SocketResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    Ok((match outcome {
        Ok(value) => Ok(value),
        Err(error) => Err(error.downcast()?),
    },))
}

/// Replaces the functions of WASI's that lead somewhere.
pub fn add_to_linker(linker: &mut Linker<Host>) -> wasmtime::Result<()> {
    let mut lookup = linker.instance(LOOKUP)?;
    lookup.func_wrap("resolve-addresses", |mut store, (of, name)| returned(store.data_mut().look_up(of, name)))?;
    lookup.func_wrap("[method]resolve-address-stream.resolve-next-address", |mut store, (stream,)| {
        returned(store.data_mut().next_address(stream))
    })?;
    let mut tcp = linker.instance(TCP)?;
    tcp.func_wrap("[method]tcp-socket.start-connect", |mut store, (socket, of, address)| {
        returned(store.data_mut().start_connect(socket, of, address))
    })?;
    tcp.func_wrap("[method]tcp-socket.finish-connect", |mut store, (socket,)| {
        returned(store.data_mut().finish_connect(socket))
    })
}

struct Incoming {
    inner: DynInputStream,
    link: Link,
    has_answered: bool,
}

#[wasmtime_wasi::async_trait]
impl InputStream for Incoming {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let read = self.inner.read(size);
        self.link.set_awaited(size > 0 && read.as_ref().is_ok_and(Bytes::is_empty));
        match &read {
            Ok(bytes) => self.has_answered |= !bytes.is_empty(),
            // Some protocols end each answer by closing.
            Err(StreamError::Closed) if self.has_answered && self.link.is_of_this_call() => {}
            Err(_) => self.link.fail("has closed the connection"),
        }
        read
    }

    async fn cancel(&mut self) {
        self.inner.cancel().await;
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Incoming {
    async fn ready(&mut self) {
        self.link.set_awaited(true);
        self.inner.ready().await;
        self.link.set_awaited(false);
    }
}

struct Outgoing {
    inner: DynOutputStream,
    link: Link,
}

impl Outgoing {
    fn noted<T>(&self, outcome: StreamResult<T>) -> StreamResult<T> {
        outcome.inspect_err(|_| self.link.fail("has closed the connection"))
    }
}

#[wasmtime_wasi::async_trait]
impl OutputStream for Outgoing {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let outcome = self.inner.write(bytes);
        self.noted(outcome)
    }

    fn flush(&mut self) -> StreamResult<()> {
        let outcome = self.inner.flush();
        self.noted(outcome)
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        let outcome = self.inner.check_write();
        self.noted(outcome)
    }

    async fn cancel(&mut self) {
        self.inner.cancel().await;
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Outgoing {
    async fn ready(&mut self) {
        self.link.set_awaited(true);
        self.inner.ready().await;
        self.link.set_awaited(false);
    }
}
