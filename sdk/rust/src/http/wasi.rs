//! One request and its answer, through `wasi:http`.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::streams::StreamError;

use super::url::Url;
use super::{Request, Response};
use crate::Error;

/// The most that WASI takes in one blocking write.
const WRITE_BYTES: usize = 4096;
const READ_BYTES: u64 = 64 << 10;

pub fn exchange(request: &Request, url: &Url) -> Result<Response, Error> {
    let failed = |code| {
        let cause = match code {
            ErrorCode::InternalError(Some(cause)) => cause,
            code => format!("{code:?}").replace("ErrorCode::", ""),
        };
        Error::from(format!("{} {} failed: {cause}", request.method, url.origin()))
    };
    let outgoing = prepare(request, url)?;
    let body = outgoing.body().expect("it is taken once");
    let pending = outgoing_handler::handle(outgoing, None).map_err(failed)?;
    // A write fails if the server has answered early or is gone, and the answer then tells more.
    let _ = write(body, request.body.as_deref().unwrap_or_default());
    pending.subscribe().block();
    pending.get().and_then(Result::ok).expect("it is ready, and taken once").and_then(read).map_err(failed)
}

fn prepare(request: &Request, url: &Url) -> Result<OutgoingRequest, Error> {
    let headers = Fields::new();
    // Without a length the body would go in chunks, which simple servers do not take.
    let length = request.body.as_ref().map(|body| ("content-length".into(), body.len().to_string()));
    for (name, value) in request.headers.iter().filter(|(name, _)| name != "content-length").chain(&length) {
        headers
            .append(name, value.as_bytes())
            .map_err(|error| format!("cannot send the header `{name}`: {error:?}"))?;
    }
    let outgoing = OutgoingRequest::new(headers);
    let method = &request.method;
    outgoing.set_method(&Method::Other(method.clone())).map_err(|()| format!("`{method}` is no HTTP method"))?;
    outgoing.set_scheme(Some(if url.is_secure { &Scheme::Https } else { &Scheme::Http })).expect("both are valid");
    outgoing.set_authority(Some(&url.authority)).map_err(|()| format!("`{}` is no host and port", url.authority))?;
    outgoing
        .set_path_with_query(Some(&url.target))
        .map_err(|()| "the URL has a character that must be escaped, such as a space as `%20`")?;
    Ok(outgoing)
}

fn write(body: OutgoingBody, bytes: &[u8]) -> Option<()> {
    let stream = body.write().ok()?;
    bytes.chunks(WRITE_BYTES).try_for_each(|chunk| stream.blocking_write_and_flush(chunk)).ok()?;
    drop(stream);
    OutgoingBody::finish(body, None).ok()
}

fn read(response: IncomingResponse) -> Result<Response, ErrorCode> {
    let as_text = |(name, value): (String, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
    let headers = response.headers().entries().into_iter().map(as_text).collect();
    let incoming = response.consume().expect("it is taken once");
    let (stream, mut body) = (incoming.stream().expect("it is taken once"), Vec::new());
    loop {
        match stream.blocking_read(READ_BYTES) {
            Ok(chunk) => body.extend(chunk),
            Err(StreamError::Closed) => return Ok(Response { status: response.status(), headers, body }),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(http_error_code(&error).unwrap_or(ErrorCode::HttpResponseIncomplete));
            }
        }
    }
}
