//! S3's errors in plain words. Its own text is not passed on whole, since that can repeat a request's token.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use object_store::Error;
use object_store::aws::AmazonS3ConfigKey;
use object_store::client::HttpError;
use weir_record::Report;

use crate::remote::client::Fault;

pub(super) const KEYS: &str = "`AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`";
pub(super) const ADDRESS: &str = "check `AWS_ENDPOINT_URL`, `AWS_REGION` and the network";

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

fn causes(error: &Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

fn first_cause(error: &Error) -> String {
    causes(error).last().map_or_else(|| error.to_string(), ToString::to_string)
}

pub(super) fn no_credentials(error: &Error) -> Fault {
    let cause = first_cause(error);
    let report = Report::temporary("no credentials for S3 were found").detail(format!(
        "asking for those of the machine's role gave: {}",
        cause.split('<').next().unwrap_or_default()
    ));
    Fault::Outage(report.help(format!("set {KEYS}, or for a public bucket `AWS_SKIP_SIGNATURE=true`")))
}

pub(super) fn explain(error: &Error, bucket: &str) -> Fault {
    use ErrorKind::*;
    let cause = first_cause(error);
    let outage = |message: String, help: &str| Fault::Outage(Report::temporary(message).help(help));
    if causes(error).any(|cause| cause.is::<HttpError>()) {
        let trust = cause.contains("certificate").then_some("name its authority's certificate in `AWS_CA_BUNDLE`");
        return outage(format!("S3 does not answer: {cause}"), trust.unwrap_or(ADDRESS));
    }
    // The library keeps its type for a status to itself.
    let status = between(&cause, "status code: ", " ").and_then(|status| status.parse().ok()).unwrap_or(0_u16);
    let (code, said) = (between(&cause, "<Code>", "<").unwrap_or_default(), between(&cause, "<Message>", "<"));
    let said = said.map_or_else(|| format!("status {status}"), |said| format!("{said} ({code})"));
    let (kind, message, help) = match (status, code) {
        (408 | 429 | 500 | 502.., _)
        | (_, "RequestTimeout" | "InternalError" | "SlowDown" | "ConditionalRequestConflict") => {
            return outage(format!("S3 is failing: {said}"), "run the job again once it works");
        }
        // A staged part that is gone counts as published, so no gateway's bare 404 may pass for this.
        (_, "NoSuchKey" | "NoSuchUpload") => (NotFound, "there is no such object".into(), "check the URL"),
        (_, "NoSuchBucket") => (Other, format!("there is no bucket `{bucket}`"), "create it, or check its name"),
        (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken") => {
            (Other, format!("S3 does not accept the credentials ({code})"), "check the keys in the `AWS_` variables")
        }
        _ if cause.contains("configured region") || code == "AuthorizationHeaderMalformed" => {
            (Other, format!("the bucket `{bucket}` is in another region"), "set `AWS_REGION` to its own")
        }
        (401 | 403, _) => (Other, format!("S3 refuses: {said}"), "allow listing, and getting, putting and deleting"),
        (304 | 412, _) if matches!(error, Error::AlreadyExists { .. }) => (AlreadyExists, said, "choose another name"),
        (412, _) => (InvalidData, "it was replaced while being read".into(), "leave objects alone while a job reads"),
        (416, _) => (UnexpectedEof, "it is shorter than it was".into(), "put it back as it was"),
        (0, _) => (Other, format!("S3's answer cannot be used: {cause}"), ADDRESS),
        _ => (Other, format!("S3 refuses: {said}"), ADDRESS),
    };
    Fault::Refusal(io::Error::new(kind, Report::failed(message).help(help)))
}
