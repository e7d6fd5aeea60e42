//! The examples that reach out, against a real Redis and a real Consul on loopback.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::real_data::data;
use crate::support::{Folder, Weir, listen};

/// This only turns a hang into a failure.
const LIMIT: Duration = Duration::from_secs(60);

/// A server of the test's own, killed when dropped.
struct Service {
    child: Child,
    port: u16,
    folder: Folder,
}

impl Service {
    fn redis() -> Self {
        let [port] = free_ports();
        let arguments = ["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""];
        Self::start("redis/bin/redis-server", &arguments, port).once_it_answers("PING\r\nQUIT\r\n", "PONG")
    }

    /// An agent that knows this Redis, speaks to nobody else, and keeps nothing on disk.
    fn consul(redis: &Self) -> Self {
        let ([port, server, gossip], redis) = (free_ports(), redis.port);
        let settings = format!(
            r#"disable_update_check = true
            connect {{ enabled = false }}
            ports {{ http = {port}, server = {server}, serf_lan = {gossip}, serf_wan = -1, dns = -1, grpc = -1 }}
            service {{ name = "redis", port = {redis} }}"#
        );
        let arguments = ["agent", "-dev", "-node=test", "-bind=127.0.0.1", "-client=127.0.0.1", "-hcl", &settings];
        Self::start("consul/bin/consul", &arguments, port)
            .once_it_answers("GET /v1/health/service/redis?passing HTTP/1.0\r\n\r\n", &redis.to_string())
    }

    fn start(program: &str, arguments: &[&str], port: u16) -> Self {
        let (folder, mut command) = (Folder::new(), Command::new(data(program)));
        let log = File::create(folder.path("log")).unwrap();
        command.args(arguments).current_dir(folder.path(".")).stdin(Stdio::null());
        Self { child: command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(), port, folder }
    }

    fn once_it_answers(mut self, request: &str, text: &str) -> Self {
        let deadline = Instant::now() + LIMIT;
        while !self.ask(request).is_ok_and(|answer| answer.contains(text)) {
            let may_yet = self.child.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(may_yet, "the service did not start:\n{}", fs::read_to_string(self.folder.path("log")).unwrap());
            std::thread::sleep(Duration::from_millis(10));
        }
        self
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Sends a request after which the server hangs up, and gives all that it answers.
    fn ask(&self, request: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect(self.address())?;
        stream.set_read_timeout(Some(LIMIT))?;
        stream.write_all(request.as_bytes())?;
        io::read_to_string(stream)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| listen().0).map(|listener| listener.local_addr().unwrap().port())
}

fn store(folder: &Folder, redis: &Service) -> Weir {
    folder.example("run", "redis-sink", "redis-sink/job.yaml").var("REDIS", redis.address())
}

fn look_up(folder: &Folder, consul: &Service, allowed: &str) -> Weir {
    folder.example("run", "features", "features/job.yaml").var("CONSUL", consul.address()).var("REDIS_SERVERS", allowed)
}

#[test]
fn the_sink_leaves_each_users_last_total_in_redis() {
    let (redis, users) = (Service::redis(), 2500);
    let orders = String::from_iter((0..3 * users).map(|row| format!("u{},{row}\n", row % users)));
    let folder = Folder::new().with("orders.csv", format!("user,cents\n{orders}"));
    store(&folder, &redis).var("ORDERS", folder.path("orders.csv").display()).parallelism(2).run().succeeds();

    let keys = String::from_iter((0..users).map(|user| format!(" spent:u{user}")));
    let answer = redis.ask(&format!("MGET{keys}\r\nQUIT\r\n")).unwrap();
    let totals = Vec::from_iter(answer.lines().filter_map(|line| line.parse::<i64>().ok()));
    assert_eq!(totals, Vec::from_iter((0..users).map(|user: i64| 3 * user + 3 * users)));
}

#[test]
fn features_come_in_order_from_the_redis_that_consul_names_if_that_is_allowed() {
    let redis = Service::redis();
    let consul = Service::consul(&redis);
    store(&Folder::new(), &redis).run().succeeds();
    let expected = [
        json!({ "user": "ann", "page": "lamps", "spent": 1550 }),
        json!({ "user": "cem", "page": "rugs", "spent": null }),
        json!({ "user": "zoë", "page": "lamps", "spent": 9900 }),
        json!({ "user": "bob", "page": "chairs", "spent": 550 }),
    ];
    assert_eq!(look_up(&Folder::new(), &consul, &redis.address()).run().succeeds().records(), expected);

    // Enough for all of the instances to take part.
    let users = [("ann", 1550), ("bob", 550), ("zoë", 9900)];
    let visits = (0..3000).map(|page: usize| (users[page % 3], page));
    let lines = String::from_iter(visits.clone().map(|((user, _), page)| format!("{user},p{page}\n")));
    let folder = Folder::new().with("visits.csv", format!("user,page\n{lines}"));
    let run = look_up(&folder, &consul, &redis.address()).var("VISITS", folder.path("visits.csv").display()).run();
    let expected =
        visits.map(|((user, spent), page)| json!({ "user": user, "page": format!("p{page}"), "spent": spent }));
    assert_eq!(run.succeeds().records(), Vec::from_iter(expected));

    let (_listener, another) = listen();
    look_up(&Folder::new(), &consul, &another).run().exits(1, &["`allow", &redis.address()]);
}
