//! Sends the requests of `wasi:http`. It follows no redirect: a guest that does asks again, and is checked again.

use std::error::Error as _;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::http::uri::Scheme;
use hyper::{Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};
use tokio::time::Sleep;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::{Link, Network};

/// The statuses by which a service says that it cannot serve now, whatever was asked.
const UNAVAILABLE: [u16; 4] = [429, 502, 503, 504];

/// Servers close idle connections, many after 5 s, and a request that crosses that is lost.
const IDLE: Duration = Duration::from_secs(2);

type Pool = Client<HttpsConnector<HttpConnector>, WasiBody>;

/// A connection for each request would soon use up the machine's ports.
static POOL: LazyLock<Result<Pool, rustls::Error>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
    let mut client = Client::builder(TokioExecutor::new());
    Ok(client.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE).build(connector.wrap_connector(tcp)))
});

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub struct Requests(pub Network);

impl WasiHttpHooks for Requests {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Done), Error>> + Send> {
        let (network, uri) = (&self.0, request.uri());
        let usual_port = if uri.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 };
        let (host, port) = (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(usual_port));
        if !network.allowed.http.iter().any(|allowed| allowed.has(host, port)) {
            network.refuse(format!("it sent a request to {host}:{port}, which is not under `http` in its `allow`"));
            return Box::new(async { Err(Error::HttpRequestDenied) });
        }
        let link = network.link(format!("{host}:{port}"));
        let patience =
            options.and_then(|it| it.first_byte_timeout?.checked_add(it.connect_timeout.unwrap_or_default()));
        link.set_awaited(true);
        Box::new(async move {
            let sent = tokio::time::timeout(
                patience.unwrap_or(Duration::MAX),
                send(request, link, options.and_then(|it| it.between_bytes_timeout)),
            )
            .await;
            Ok((sent.map_err(|_| Error::HttpResponseTimeout)??, Box::new(async { Ok(()) }) as Done))
        })
    }
}

async fn send(request: Request<WasiBody>, link: Link, patience: Option<Duration>) -> Result<Response<WasiBody>, Error> {
    let pool = POOL.as_ref().map_err(|error| Error::InternalError(Some(error.to_string())))?;
    let response = pool.request(request).await;
    link.set_awaited(false);
    let response = response.map_err(|error| failure(&error, &link))?;
    if UNAVAILABLE.contains(&response.status().as_u16()) {
        link.fail(format!("answered {}", response.status()));
    }
    Ok(response.map(|body| Answer { body, link, patience, silence: None }.boxed_unsync()))
}

/// The body of a response.
struct Answer {
    body: Incoming,
    link: Link,
    /// How long the guest will wait for its next bytes.
    patience: Option<Duration>,
    silence: Option<Pin<Box<Sleep>>>,
}

impl Body for Answer {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let next = Pin::new(&mut self.body).poll_frame(context);
        self.link.set_awaited(next.is_pending());
        if next.is_ready() {
            self.silence = None;
        } else if let Some(patience) = self.patience {
            ready!(self.silence.get_or_insert_with(|| Box::pin(tokio::time::sleep(patience))).as_mut().poll(context));
            return Poll::Ready(Some(Err(Error::ConnectionReadTimeout)));
        }
        next.map_err(|error| {
            self.link.fail("broke off its answer");
            error.into()
        })
    }
}

fn failure(error: &legacy::Error, link: &Link) -> Error {
    let causes = Vec::from_iter(std::iter::successors(error.source(), |&cause| cause.source()));
    let cause = causes.last().map_or(error.to_string(), ToString::to_string);
    if causes.iter().any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_user)) {
        return Error::InternalError(Some(cause));
    }
    link.fail(format!("cannot be reached: {cause}"));
    if error.is_connect() { Error::DestinationUnavailable } else { Error::ConnectionTerminated }
}
