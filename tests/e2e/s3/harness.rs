//! MinIO, and curl as a client that owes nothing to Weir.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::real_data::data;
use crate::support::{Folder, Weir};

const CERTIFICATE: &str = "certs/public.crt";
const KEY: &str = "weir-tests";
pub const SECRET: &str = "open-sesame";

/// A server of the tests' own, killed when dropped.
pub struct Minio {
    pub address: String,
    /// What it and its client are started by, such as `ip netns exec NAME`.
    wrapper: Vec<String>,
    process: Mutex<Option<Child>>,
    folder: Folder,
}

/// A new, empty bucket.
pub struct Bucket {
    pub name: String,
    pub server: Arc<Minio>,
}

impl Minio {
    /// On a loopback address of its own, so that no other test can take the port while it is down.
    pub fn alone() -> Arc<Self> {
        Self::at(&format!("127.{}.{}.{}:9000", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255)), &[])
    }

    pub fn at(address: &str, wrapper: &[&str]) -> Arc<Self> {
        let wrapper = wrapper.iter().map(|word| word.to_string()).collect();
        let server = Self { address: address.into(), wrapper, process: Mutex::default(), folder: Folder::new() };
        server.start();
        server.into()
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new("env");
        command.args(&self.wrapper).arg(program).current_dir(self.folder.path("")).stdin(Stdio::null());
        command
    }

    /// Starts it with the objects that it had.
    pub fn start(&self) {
        let (log, mut command) =
            (File::create(self.folder.path("log")).unwrap(), self.command(data("minio/bin/minio")));
        command.args(["server", "--quiet", "--certs-dir", "certs", "--address", &self.address, "objects"]);
        command.envs([("MINIO_ROOT_USER", KEY), ("MINIO_ROOT_PASSWORD", SECRET)]);
        command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_API_ODIRECT", "off")]);
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        assert!(self.process.lock().unwrap().replace(child).is_none());
        let deadline = Instant::now() + Duration::from_secs(60);
        while !self.try_curl(&[self.url("")]).status.success() {
            let log = || fs::read_to_string(self.folder.path("log")).unwrap();
            assert!(Instant::now() < deadline, "MinIO did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Restarts it with TLS, and gives the file of a certificate that nobody trusts.
    pub fn secure(&self) -> PathBuf {
        self.kill();
        self.folder.write("certs/CAs/.keep", "");
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=minio \
            -keyout certs/private.key -out certs/public.crt -addext basicConstraints=CA:FALSE -addext";
        let name = format!("subjectAltName=IP:{}", self.address.split_once(':').unwrap().0);
        assert!(self.command("openssl").args(request.split(' ')).arg(name).output().unwrap().status.success());
        self.start();
        self.folder.path(CERTIFICATE)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.lock().unwrap().as_ref().unwrap()), signal).unwrap();
    }

    pub fn kill(&self) {
        if let Some(mut child) = self.process.lock().unwrap().take() {
            child.kill().and(child.wait()).unwrap();
        }
    }

    fn url(&self, path: &str) -> String {
        let scheme = if self.folder.path(CERTIFICATE).exists() { "https" } else { "http" };
        format!("{scheme}://{}/{path}", self.address)
    }

    fn try_curl(&self, arguments: &[String]) -> Output {
        let mut curl = self.command("curl");
        curl.args(["--silent", "--show-error", "--fail-with-body", "--fail-early", "--globoff", "--noproxy", "*"]);
        curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("{KEY}:{SECRET}")]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--max-time", "60", "--insecure"]);
        curl.args(arguments).output().unwrap()
    }

    #[track_caller]
    fn curl(&self, arguments: &[String]) -> String {
        let Output { status, stdout, stderr } = self.try_curl(arguments);
        let stdout = String::from_utf8(stdout).unwrap();
        assert!(status.success(), "{}\n{stdout}", String::from_utf8_lossy(&stderr));
        stdout
    }

    pub fn bucket(self: &Arc<Self>) -> Bucket {
        let name = format!("test-{:08x}", fastrand::u32(..));
        self.curl(&["--request".into(), "PUT".into(), self.url(&name)]);
        Bucket { name, server: self.clone() }
    }

    /// What Weir needs to reach it.
    pub fn env(&self) -> [(&'static str, String); 3] {
        [
            ("AWS_ENDPOINT_URL", self.url("")),
            ("AWS_ACCESS_KEY_ID", KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.into()),
        ]
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.kill();
    }
}

fn encoded(key: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte);
    key.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

impl Bucket {
    /// On the server that all tests share which leave it running.
    pub fn new() -> Self {
        static SHARED: Mutex<Weak<Minio>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        let server = shared.upgrade().unwrap_or_else(Minio::alone);
        *shared = Arc::downgrade(&server);
        server.bucket()
    }

    /// The `s3://` URL of a key.
    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    fn http_url(&self, key: &str) -> String {
        self.server.url(&format!("{}/{}", self.name, encoded(key)))
    }

    pub fn put(&self, key: &str, contents: impl AsRef<[u8]>) {
        let folder = Folder::new().with("body", contents);
        let body = format!("@{}", folder.path("body").display());
        self.server.curl(&["--request".into(), "PUT".into(), "--data-binary".into(), body, self.http_url(key)]);
    }

    /// The keys that start with a prefix.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let (mut keys, query) = (Vec::<String>::new(), |text: &str| encoded(text).replace('/', "%2F"));
        loop {
            let (after, prefix) = (query(keys.last().map_or("", String::as_str)), query(prefix));
            let page =
                self.server.curl(&[format!("{}?list-type=2&prefix={prefix}&start-after={after}", self.http_url(""))]);
            keys.extend(page.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0.to_owned()));
            if !page.contains("<IsTruncated>true") {
                return keys;
            }
        }
    }

    /// A local copy of the objects whose keys start with a prefix, none of which may go meanwhile.
    pub fn fetch(&self, prefix: &str) -> Folder {
        let copy = Folder::new();
        let download = |key: &String| ["--output".into(), copy.path(key).display().to_string(), self.http_url(key)];
        for keys in self.keys(prefix).chunks(500) {
            self.server.curl(&Vec::from_iter(keys.iter().flat_map(download).chain(["--create-dirs".into()])));
        }
        copy
    }

    /// The records that a file sink has published so far.
    pub fn records(&self, sink: &str) -> Vec<Value> {
        self.fetch(&format!("{sink}/part-")).published(sink)
    }
}

impl Weir {
    /// Lets it reach a bucket's server.
    pub fn on(self, bucket: &Bucket) -> Self {
        bucket.server.env().into_iter().fold(self, |call, (name, value)| call.env(name, value))
    }
}
