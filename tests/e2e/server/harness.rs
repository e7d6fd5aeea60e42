//! A real server in a folder of its own, and calls to it.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::Request;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::support::{Folder, Running, Weir, kept, module};

pub struct Server {
    pub running: Running,
    pub api: Api,
    /// For its next start.
    pub options: Vec<String>,
    /// What starts it, if not the test itself.
    wrapper: Vec<String>,
    /// Its data folder is `data`, and its jobs' files are in `files`.
    pub folder: Folder,
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    /// The file that the server has its own in, if it makes one.
    pub certificate: PathBuf,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub content_type: String,
    pub text: String,
}

impl Answer {
    /// Asserts the status, and gives the body.
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Asserts an error whose report holds each of these texts.
    #[track_caller]
    pub fn refuses(self, status: u16, texts: &[&str]) {
        assert_eq!(self.content_type, "application/problem+json", "{}", self.text);
        let problem = self.is(status);
        let report = problem["detail"].as_str().unwrap();
        texts.iter().for_each(|text| assert!(report.contains(text), "no {text:?} in:\n{report}"));
    }
}

impl Api {
    /// `None` if there is no answer.
    pub fn try_send(&self, method: &str, path: &str, body: &[u8]) -> Option<Answer> {
        let patience = Some(std::time::Duration::from_secs(120));
        let roots = Vec::from_iter(fs::read(&self.certificate).map(|pem| Certificate::from_pem(&pem).unwrap()));
        let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots)).build();
        let config = Agent::config_builder().http_status_as_error(false).proxy(None).tls_config(tls);
        let agent: Agent = config.timeout_global(patience).build().into();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if !self.token.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.token));
        }
        let mut response = agent.run(request.body(body).unwrap()).ok()?;
        let content_type = response.headers().get("content-type").map_or("", |it| it.to_str().unwrap()).into();
        Some(Answer {
            status: response.status().as_u16(),
            content_type,
            text: response.body_mut().read_to_string().ok()?,
        })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.try_send(method, path, body.as_ref()).expect("the server did not answer")
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").is(200)
    }

    /// Posts to a route of the job `job`.
    #[track_caller]
    pub fn post(&self, route: &str, body: Value) -> Answer {
        self.send("POST", &format!("/v1/jobs/job/{route}"), body.to_string())
    }

    /// Swaps its module `m` for this version.
    #[track_caller]
    pub fn swap_to(&self, version: u32) -> Answer {
        self.post("swap", json!({ "modules": { "m": format!("m@{version}") } }))
    }

    #[track_caller]
    pub fn submit(&self, job: &str) -> Answer {
        self.send("POST", "/v1/jobs", job)
    }

    #[track_caller]
    pub fn update(&self, body: impl ToString) -> Answer {
        self.send("PUT", "/v1/jobs/job", body.to_string())
    }

    #[track_caller]
    pub fn upload(&self, name: &str, file: &Path) -> Answer {
        self.send("PUT", &format!("/v1/modules/{name}"), fs::read(file).unwrap())
    }

    #[track_caller]
    pub fn job(&self) -> Value {
        self.get("/v1/jobs/job")
    }

    /// The events in its history.
    pub fn history(&self) -> Vec<String> {
        self.job()["history"].as_array().unwrap().iter().map(|entry| entry["event"].as_str().unwrap().into()).collect()
    }

    pub fn log(&self, job: &str) -> String {
        let logs = self.get(&format!("/v1/jobs/{job}/logs"));
        logs["lines"].as_array().unwrap().iter().map(|line| format!("{}\n", line["text"].as_str().unwrap())).collect()
    }
}

pub fn edition(version: usize) -> PathBuf {
    module(&format!("tests/guests/editions/{}", ["first", "second", "third"][version - 1]))
}

/// A call of `weir` whose user has their folders in this one.
pub fn weir<'a>(folder: &Folder, args: impl IntoIterator<Item = &'a str>) -> Weir {
    folder.weir(args).env("XDG_STATE_HOME", folder.path("home")).env("WEIR_TOKEN", "")
}

/// Gives the server in a folder the code that `weir build` has compiled for a module. A server compiles at the lowest
/// priority, so beside other tests that would take many seconds.
pub fn lend_compiled(folder: &Folder, module: &Path) {
    let (digest, cache) = (weir_sandbox::digest_of(&fs::read(module).unwrap()), folder.path("data/cache/compiled"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&cache).unwrap();
    for file in fs::read_dir(kept("modules/compiled")).unwrap().flatten() {
        if file.file_name().to_string_lossy().starts_with(&digest) {
            fs::copy(file.path(), cache.join(file.file_name())).unwrap();
        }
    }
}

fn launch(folder: &Folder, wrapper: &[String], options: &[String], env: &[(&str, &str)]) -> (Running, Api) {
    let listen = ["--listen", "127.0.0.1:0"].into_iter().filter(|_| !options.iter().any(|option| option == "--listen"));
    let args = ["serve", "--data-dir", "data", "--allow-path", "files"].into_iter().chain(listen);
    let call = weir(folder, args.chain(options.iter().map(String::as_str))).compiling();
    let call = if wrapper.is_empty() { call } else { call.under(&Vec::from_iter(wrapper.iter().map(String::as_str))) };
    let mut running = env.iter().fold(call, |call, (name, value)| call.env(name, value)).spawn();
    let url = running
        .wait_for("the server", |it| Some(it.stderr().split_once("listening on ")?.1.split_once('\n')?.0.to_owned()));
    let token = fs::read_to_string(folder.path("data/token")).unwrap_or_default();
    (running, Api { url, token, certificate: folder.path("data/certificate.pem") })
}

impl Server {
    pub fn new(options: &[&str]) -> Self {
        Self::with_env(options, &[])
    }

    pub fn with_env(options: &[&str], env: &[(&str, &str)]) -> Self {
        Self::under(&[], options, env)
    }

    /// Started by another program, such as `ip netns exec NAME`.
    pub fn under(wrapper: &[&str], options: &[&str], env: &[(&str, &str)]) -> Self {
        let [wrapper, options] = [wrapper, options].map(|words| Vec::from_iter(words.iter().map(|it| it.to_string())));
        let folder = Folder::new().with("files/.keep", "");
        let (running, api) = launch(&folder, &wrapper, &options, env);
        Self { running, api, options, wrapper, folder }
    }

    /// With so many editions as the versions of `m`.
    pub fn with_editions(count: usize) -> Self {
        let files = Vec::from_iter((1..=count).map(edition));
        let server = Self::new(&[]);
        files.iter().for_each(|file| server.install("m", file));
        server
    }

    /// Uploads a module whose compiled code is lent. [`Api::upload`] alone has the server compile it.
    #[track_caller]
    pub fn install(&self, name: &str, module: &Path) {
        lend_compiled(&self.folder, module);
        self.api.upload(name, module).is(201);
    }

    /// Runs these steps as the job `job`, with `m@1` as its module `m`, and waits for a record.
    #[track_caller]
    pub fn run(&mut self, rest: &str) {
        self.api.submit(&format!("name: job\nmodules: {{ m: m@1 }}\n{rest}")).is(201);
        self.wait_for_more();
    }

    /// Ends it with this signal, and starts it again.
    pub fn restart(&mut self, signal: Option<Signal>, env: &[(&str, &str)]) {
        signal.into_iter().for_each(|signal| self.running.signal(signal));
        self.running.wait_for("its end", |running| running.child.try_wait().unwrap());
        (self.running, self.api) = launch(&self.folder, &self.wrapper, &self.options, env);
    }

    /// Waits until a job that has not failed is as wanted.
    #[track_caller]
    pub fn wait_for(&mut self, name: &str, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let (api, deadline) = (&self.api, std::time::Instant::now() + std::time::Duration::from_secs(120));
        self.running.wait_for(what, |_| {
            let job = api.get(&format!("/v1/jobs/{name}"));
            let is_hopeless = job["state"] == "failed" || std::time::Instant::now() > deadline;
            assert!(is_wanted(&job) || !is_hopeless, "waited in vain for {what}: {job:#}");
            std::thread::sleep(std::time::Duration::from_millis(10));
            is_wanted(&job).then_some(job)
        })
    }

    #[track_caller]
    pub fn wait_for_state(&mut self, state: &str) -> Value {
        self.wait_for("job", state, |job| job["state"] == state)
    }

    /// Waits until the last step of `job` has taken in further records.
    #[track_caller]
    pub fn wait_for_more(&mut self) {
        let written = |job: &Value| job["steps"].as_array()?.last()?["records_in"].as_u64();
        let before = written(&self.wait_for_state("running")).unwrap_or(0);
        self.wait_for("job", "more records", |job| written(job) > Some(before));
    }

    /// Stops `job` once it has done some more, and gives its committed output.
    #[track_caller]
    pub fn output(&mut self) -> Vec<Value> {
        self.wait_for_more();
        assert_eq!(self.api.post("stop", json!({})).is(200)["error"], Value::Null);
        self.folder.records("files/out").collect()
    }

    /// A command of its user.
    pub fn command(&self, line: &str) -> Weir {
        weir(&self.folder, line.split(' ')).env("WEIR_SERVER", self.api.url.replace("0.0.0.0", "127.0.0.1"))
    }

    /// The process ids of its children.
    pub fn children(&self) -> Vec<i32> {
        self.running.children().iter().map(|child| child.as_raw_pid()).collect()
    }
}

/// Every file under a folder.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| [files_under(&path), vec![path]].concat()).collect()
}
