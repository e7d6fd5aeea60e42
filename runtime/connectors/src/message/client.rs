//! Calls to a registry that speaks the protocol of Confluent's. Each blocks for some seconds at most.
//!
//! An error is `Unreachable` or `Temporary` if it is worth asking again, and otherwise `Failed`.

use std::collections::HashSet;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use ureq::Agent;
use ureq::http::{Request, StatusCode};
use weir_formats::AvroSchema;
use weir_record::{Blame, Report, Result, shortened};

pub(super) const TIMEOUT: Duration = Duration::from_secs(5);
const CONTENT_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_ANSWER: u64 = 64 << 20;
const MAX_REFERENCES: usize = 1000;
/// The registry's codes for a subject, a version and a schema that it does not have.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

pub(super) struct Client {
    pub agent: Agent,
    pub url: String,
    pub authorization: Option<String>,
}

/// A schema with its id, or why the registry has none that can be used.
pub(super) type Found = Result<(u32, AvroSchema), String>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(default)]
    id: u32,
    schema: String,
    /// Avro, if there is none.
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Reference {
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Problem {
    error_code: u32,
    #[serde(default)]
    message: String,
}

impl Client {
    /// Asks something that any registry answers.
    pub fn greet(&self) -> Result<()> {
        self.call::<Vec<IgnoredAny>>("subjects?limit=1", None).map(drop)
    }

    /// The schema that messages name by `id`.
    pub fn by_id(&self, id: u32, subject: Option<&str>) -> Result<Found> {
        // Each context counts its own ids, and a subject names its context as in `:.NAME:orders-value`.
        let context = subject.filter(|subject| subject.starts_with(":."));
        let query = context.map(|subject| format!("?subject={}", escape(subject))).unwrap_or_default();
        self.schema(&format!("schemas/ids/{id}{query}"))
    }

    pub fn latest(&self, subject: &str) -> Result<Found> {
        self.schema(&format!("subjects/{}/versions/latest", escape(subject)))
    }

    /// Makes a schema a version of the subject, unless it is one, and gives its id.
    pub fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }
        let answer: Option<Registered> = self.call(&format!("subjects/{}/versions", escape(subject)), Some(schema))?;
        answer.map(|answer| answer.id).ok_or_else(|| self.foreign(StatusCode::NOT_FOUND))
    }

    /// Why the subject would not take a schema, if it would not. It changes nothing.
    pub fn objections(&self, subject: &str, schema: &str) -> Result<Option<Vec<String>>> {
        #[derive(Deserialize)]
        struct Verdict {
            is_compatible: bool,
            messages: Option<Vec<String>>,
        }
        let path = format!("compatibility/subjects/{}/versions/latest?verbose=true", escape(subject));
        let Some(Verdict { is_compatible: false, messages }) = self.call(&path, Some(schema))? else { return Ok(None) };
        // An earlier version may be registered again, whatever has come since.
        let known: Option<IgnoredAny> = self.call(&format!("subjects/{}", escape(subject)), Some(schema))?;
        Ok(known.is_none().then(|| messages.iter().flatten().map(|message| shortened(message).into()).collect()))
    }

    /// The schema at `path`, with all that it refers to.
    fn schema(&self, path: &str) -> Result<Found> {
        let Some(root) = self.call::<Entry>(path, None)? else {
            return Ok(Err("the registry does not have it".into()));
        };
        if let Some(other) = root.schema_type.as_ref().filter(|ty| *ty != "AVRO") {
            return Ok(Err(format!("it is {}, not Avro", shortened(other))));
        }
        let mut size = root.schema.len();
        let (id, mut open, mut seen, mut texts) = (root.id, vec![root], HashSet::new(), Vec::new());
        while let Some(entry) = open.last_mut() {
            let Some(reference) = entry.references.as_mut().and_then(|all| (!all.is_empty()).then(|| all.remove(0)))
            else {
                texts.extend(open.pop().map(|entry| entry.schema));
                continue;
            };
            if !seen.insert(reference.clone()) {
                continue;
            } else if seen.len() > MAX_REFERENCES {
                return Ok(Err(format!("it refers to over {MAX_REFERENCES} others")));
            }
            let Reference { subject, version } = reference;
            match self.call::<Entry>(&format!("subjects/{}/versions/{version}?deleted=true", escape(&subject)), None)? {
                Some(entry) if size + entry.schema.len() > MAX_ANSWER as usize => {
                    return Ok(Err(format!("it has over {} MiB with those that it refers to", MAX_ANSWER >> 20)));
                }
                Some(entry) => {
                    size += entry.schema.len();
                    open.push(entry);
                }
                None => return Ok(Err(format!("it refers to version {version} of `{subject}`, which is gone"))),
            }
        }
        Ok(Ok((id, AvroSchema(texts))))
    }

    /// Gets `path`, or posts a schema to it. `None` is the registry's word that it has no such thing.
    fn call<T: DeserializeOwned>(&self, path: &str, schema: Option<&str>) -> Result<Option<T>> {
        let mut request = Request::builder().uri(format!("{}/{path}", self.url));
        request = request.header("accept", format!("{CONTENT_TYPE}, application/json"));
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let response = match schema.map(|schema| json!({ "schema": schema }).to_string()) {
            Some(body) => {
                request.method("POST").header("content-type", CONTENT_TYPE).body(body).map(|it| self.agent.run(it))
            }
            None => request.body(()).map(|it| self.agent.run(it)),
        };
        let response = response.map_err(|error| Report::failed(format!("cannot ask the schema registry: {error}")))?;
        let mut response = response.map_err(|error| self.silent(&error))?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER).read_to_vec();
        let (status, body) = (response.status(), body.map_err(|error| self.silent(&error))?);
        if status.is_success() {
            return serde_json::from_slice(&body).map(Some).map_err(|_| self.foreign(status));
        }
        match serde_json::from_slice::<Problem>(&body).ok() {
            Some(problem) if status == StatusCode::NOT_FOUND && NOT_FOUND.contains(&problem.error_code) => Ok(None),
            problem => Err(self.refusal(status, problem)),
        }
    }

    fn refusal(&self, status: StatusCode, problem: Option<Problem>) -> Report {
        let says = |blame, what: &str| Report::new(blame, format!("the schema registry at {} {what}", self.url));
        let report = match status.as_u16() {
            401 if self.authorization.is_some() => {
                says(Blame::Failed, "has refused the username or password").help("correct them in `registry`")
            }
            401 => says(Blame::Failed, "asks for a username and password")
                .help("give them, as in `registry: { url: ..., username: ..., password: ... }`"),
            403 => says(Blame::Failed, "does not allow this").help("give its user the right to the subject"),
            408 | 429 | 500.. => says(Blame::Temporary, &format!("has answered {status}")),
            409 | 422 if problem.is_some() => says(Blame::Failed, "has refused the schema").help(UNFIT_HELP),
            _ => self.foreign(status),
        };
        problem.iter().fold(report, |report, problem| report.detail(&*shortened(&problem.message)))
    }

    fn foreign(&self, status: StatusCode) -> Report {
        Report::failed(format!("{} has answered {status}, but not as a schema registry does", self.url))
            .help("check the URL in `registry`")
    }

    fn silent(&self, error: &ureq::Error) -> Report {
        let error = match error {
            ureq::Error::Timeout(_) => format!("{} s have passed", TIMEOUT.as_secs()),
            ureq::Error::Io(cause) => cause.to_string(),
            other => other.to_string(),
        };
        if error.contains("certificate") {
            return Report::failed(format!("cannot trust the schema registry at {}: {error}", self.url))
                .help("name its authority's certificate as the registry's `ca`, and use a name that its own has");
        }
        Report::new(Blame::Unreachable, format!("no answer from the schema registry at {}: {error}", self.url))
            .help("check the URL in `registry`, with its `http` or `https`")
    }
}

pub(super) const UNFIT_HELP: &str =
    "write with the subject's latest version by `register: false`, or name another `subject`";

fn escape(subject: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(subject, RESERVED)
}
