//! Listens, and lets only those in who have the token.

mod console;
mod jobs;
mod metrics;
mod modules;
mod plumbing;
mod routes;
mod run_console;
mod workers;

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;
use weir_record::{Report, Result, threads};

pub use self::run_console::RunConsole;
use crate::access::{Token, reached_at};
use crate::host::Host;
use crate::jobs::Jobs;
use crate::tls::{self, Certificate};
use crate::{Encryption, LocalServer, Settings, now, tell};

/// How long the requests that are under way may take once the jobs have stopped.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

const TICK: Duration = Duration::from_millis(50);

/// Runs a server until it `wants_stop`. Its jobs then stop with a checkpoint, and resume when it is next started.
///
/// # Errors
/// If it cannot have its address, its folder or its storage, and as soon as another server has taken that over.
pub fn serve(settings: Settings, wants_stop: impl Fn() -> bool + Send + 'static) -> Result<()> {
    let listen = settings.listen;
    let unusable = |error: std::io::Error| {
        Report::failed(format!("cannot listen on {listen}: {error}")).help("choose another address with `--listen`")
    };
    let (host, listener) = (Host::open(settings)?, TcpListener::bind(listen).map_err(unusable)?);
    let address = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).map_err(unusable)?;
    let Settings { data_dir, token: given, encryption, allowed_paths, .. } = &host.settings;
    let token_file = data_dir.join("token");
    let is_private = address.ip().is_loopback() && !matches!(encryption, Encryption::Proxy);
    let token = Token::new(given.as_deref(), &token_file, is_private)?;
    let certificate = tls::certificate(encryption, address.ip(), data_dir)?;
    let runtime = runtime()?;
    let tls = certificate.as_ref().map(|files| runtime.block_on(read_certificate(files))).transpose()?;

    let scheme = if tls.is_some() { "https" } else { "http" };
    let local = LocalServer {
        url: format!("{scheme}://{}", reached_at(address)),
        token: given.is_none().then_some(token_file),
        certificate: certificate.filter(|files| files.is_own).map(|files| files.chain),
    };
    let _announcement = local.announce(reached_at(address));
    local.token.iter().for_each(|file| tell(&format!("the token is in {}", file.display())));
    local.certificate.iter().for_each(|file| tell(&format!("clients need its certificate, {}", file.display())));
    tell(&format!("relative paths start at {}", allowed_paths[0].display()));
    let jobs = Arc::new(Jobs::resume(host.recover()?)?);
    let host = jobs.host.clone();
    host.watch_storage()?;
    tell(&format!("listening on {scheme}://{address}"));
    // A log is often read by more people than may use a server that the network reaches.
    tell(&match is_private || std::io::stderr().is_terminal() {
        true => format!("console: {}", token.pass(now()).link(&local.url)),
        false => "`weir console` prints a link to the console".into(),
    });

    let (handle, router) = (axum_server::Handle::new(), routes::router(jobs.clone(), token)?);
    let stopper = handle.clone();
    let stop = move || {
        while !wants_stop() && jobs.host.catalog.replaced().is_none() {
            std::thread::sleep(TICK);
        }
        tell("stopping");
        if jobs.host.catalog.replaced().is_some() {
            jobs.abandon()
        } else {
            jobs.suspend()
        }
        stopper.graceful_shutdown(Some(LAST_ANSWERS));
    };
    threads::spawn("stop", stop)?;
    let served = runtime.block_on(accept(listener, tls, router, handle));
    runtime.shutdown_background();
    host.catalog.replaced().map_or(served.map_err(unusable), Err)
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().thread_keep_alive(Duration::from_secs(1)).build().map_err(Report::internal)
}

async fn read_certificate(Certificate { chain, key, .. }: &Certificate) -> Result<RustlsConfig> {
    RustlsConfig::from_pem_file(chain, key).await.map_err(|error| {
        Report::invalid(format!(
            "cannot use the certificate `{}` with the key `{}`: {error}",
            chain.display(),
            key.display()
        ))
        .help("give both in PEM")
    })
}

async fn accept(
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    router: Router,
    handle: axum_server::Handle<SocketAddr>,
) -> std::io::Result<()> {
    let mut server = axum_server::from_tcp(listener)?.handle(handle).acceptor(axum_server::accept::NoDelayAcceptor);
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(plumbing::SILENCE);
    match tls {
        Some(tls) => {
            server.map(|plain| RustlsAcceptor::new(tls).acceptor(plain)).serve(router.into_make_service()).await
        }
        None => server.serve(router.into_make_service()).await,
    }
}
