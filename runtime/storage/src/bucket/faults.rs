//! S3's errors in plain words. Its own text is not passed on whole, since that can repeat a request's token.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use object_store::Error;
use object_store::aws::AmazonS3ConfigKey;
use object_store::client::HttpError;
use weir_record::Report;

pub(super) const KEYS: &str = "`AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`";

pub(super) enum Fault {
    /// Another try may work.
    Outage(Report),
    Refusal(io::Error),
}

pub(super) fn panicked() -> io::Error {
    io::Error::other(Report::internal("a request to S3 panicked"))
}

/// The library would panic on a value that fits no URL or header.
pub(super) fn check_setting(key: AmazonS3ConfigKey, value: &str) -> Result<(), String> {
    use AmazonS3ConfigKey::*;
    let is_made_of = |marks: &[u8]| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(&byte));
    let is_plain = value.bytes().all(|byte| byte.is_ascii_graphic());
    let expected = match key {
        Endpoint | S3Endpoint | MetadataEndpoint | StsEndpoint => {
            let has_scheme = value.starts_with("https://") || value.starts_with("http://");
            let is_url = has_scheme && is_made_of(b"-_.:/[]") && url::Url::parse(value).is_ok();
            (!is_url).then_some("a URL such as `https://s3.example.com`")
        }
        Region | DefaultRegion if !is_made_of(b"-_") => Some("a name such as `eu-west-1`"),
        AccessKeyId | Token if !is_plain => Some("free of spaces and line breaks"),
        _ => None,
    };
    expected.map_or(Ok(()), |expected| Err(format!("`{}` must be {expected}", key.as_ref().to_uppercase())))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

pub(super) fn no_credentials(error: &Error) -> Fault {
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    let report = Report::temporary("no credentials for S3 were found")
        .detail(format!("asking for those of the machine's role gave: {}", cause.unwrap_or_default()));
    Fault::Outage(report.help(format!("set {KEYS}, or for a public bucket `AWS_SKIP_SIGNATURE=true`")))
}

pub(super) fn explain(error: &Error, bucket: &str) -> Fault {
    let (text, causes) = (error.to_string(), || std::iter::successors(error.source(), |&cause| cause.source()));
    let refusal =
        |kind, message: String, help: &str| Fault::Refusal(io::Error::new(kind, Report::failed(message).help(help)));
    // The library keeps its type for a status to itself.
    let status = between(&text, "status code: ", " ").and_then(|status| status.parse::<u16>().ok());
    let (code, said) = (between(&text, "<Code>", "<").unwrap_or_default(), between(&text, "<Message>", "<"));
    let said = said.map_or_else(|| format!("status {}", status.unwrap_or_default()), |said| format!("{said} ({code})"));
    if causes().any(|cause| cause.is::<HttpError>()) {
        let cause = causes().last().map(ToString::to_string).unwrap_or_default();
        let help = match cause.contains("certificate") {
            true => "name the file of its authority's certificate in `AWS_CA_BUNDLE`",
            false => "check `AWS_ENDPOINT_URL`, `AWS_REGION` and the network",
        };
        return Fault::Outage(Report::temporary(format!("S3 does not answer: {cause}")).help(help));
    }
    match (status, code) {
        (Some(501), _) | (_, "NotImplemented") => refusal(
            ErrorKind::Other,
            format!("S3 lacks something that Weir needs: {said}"),
            "use a server that has conditional writes",
        ),
        (Some(408 | 429 | 500..), _)
        | (_, "RequestTimeout" | "InternalError" | "SlowDown" | "ConditionalRequestConflict") => {
            Fault::Outage(Report::temporary(format!("S3 is failing: {said}")).help("run the job again once it works"))
        }
        (_, "NoSuchBucket") => {
            refusal(ErrorKind::Other, format!("there is no bucket `{bucket}`"), "create it, or check its name")
        }
        (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken") => refusal(
            ErrorKind::Other,
            format!("S3 does not accept the credentials ({code})"),
            &format!("check {KEYS}, and `AWS_SESSION_TOKEN` if there is one"),
        ),
        _ if text.contains("configured region") || code == "AuthorizationHeaderMalformed" => refusal(
            ErrorKind::Other,
            format!("the bucket `{bucket}` is in another region"),
            "set `AWS_REGION` to its own",
        ),
        (Some(401 | 403), _) => refusal(
            ErrorKind::PermissionDenied,
            format!("S3 refuses: {said}"),
            "let these credentials list the bucket, and get, put and delete objects there",
        ),
        (Some(404), _) => refusal(ErrorKind::NotFound, "there is no such object".into(), "check the URL"),
        (Some(416), _) => {
            refusal(ErrorKind::UnexpectedEof, "it is shorter than it was".into(), "put it back as it was")
        }
        _ if matches!(error, Error::AlreadyExists { .. }) => {
            refusal(ErrorKind::AlreadyExists, "it exists already".into(), "choose another name")
        }
        (Some(412), _) => refusal(
            ErrorKind::InvalidData,
            "it was replaced while it was being read".into(),
            "leave objects alone while a job reads them",
        ),
        (Some(_), _) => {
            refusal(ErrorKind::Other, format!("S3 refuses: {said}"), "check the URL and `AWS_ENDPOINT_URL`")
        }
        (None, _) => refusal(
            ErrorKind::Other,
            format!("S3's answer cannot be used: {error}"),
            "check the URL and `AWS_ENDPOINT_URL`",
        ),
    }
}
