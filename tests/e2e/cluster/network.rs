//! Machines on a network of the test's own. Each is a network namespace, with a veth pair to a bridge.
//!
//! The test runs in the bridge's namespace, as the first process of a PID namespace. So the real machine's network
//! never changes, and however the test ends, the kernel ends all that it has started and removes the namespaces.

use std::process::Command;

use crate::namespaces;

/// The test's own address. No partition cuts it off.
pub const OBSERVER: &str = "10.0.0.254";

/// A hardware address that no machine has.
const NOWHERE: &str = "02:00:00:00:00:00";

/// One machine, by the last number of its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host(pub u8);

/// While it lasts, all packets between some machines vanish. The sender gets no error, as it would for a missing route.
pub struct Partition(Vec<(Host, Host)>);

#[track_caller]
fn run(line: &str) {
    let words = Vec::from_iter(line.split(' '));
    let done = Command::new(words[0]).args(&words[1..]).output();
    let done = done.unwrap_or_else(|error| panic!("this test needs `ip`, from iproute2, and `mount`: {error}"));
    let why = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "this test needs a kernel with veth and bridges, but `{line}` says: {why}");
}

/// Runs the calling test again on a network of these machines, and there `test`.
pub fn with_hosts(hosts: &[Host], test: impl FnOnce()) {
    namespaces::within(&["--net", "--pid", "--mount-proc", "--kill-child"], || {
        // `ip netns` keeps its names there.
        run("mount -t tmpfs none /run");
        // A bridge with no hardware address of its own changes it as ports come.
        run("ip link add name switch address 02:00:00:00:00:fe up type bridge");
        run(&format!("ip address add {OBSERVER}/24 dev switch"));
        hosts.iter().for_each(|host| host.plug_in());
        test();
    });
}

impl Host {
    pub fn address(self) -> String {
        format!("10.0.0.{}", self.0)
    }

    fn name(self) -> String {
        format!("host{}", self.0)
    }

    /// Calls `start` with the words that run a program on it, under the same process id.
    pub fn enter<T>(self, start: impl FnOnce(&[&str]) -> T) -> T {
        start(&["ip", "netns", "exec", &self.name()])
    }

    fn plug_in(self) {
        let name = self.name();
        run(&format!("ip netns add {name}"));
        run(&format!("ip link add name {name} master switch up type veth peer name eth0 netns {name}"));
        run(&format!("ip -n {name} address add {}/24 dev eth0", self.address()));
        ["lo", "eth0"].iter().for_each(|device| run(&format!("ip -n {name} link set {device} up")));
    }
}

impl Partition {
    /// Cuts a machine off from some others, in both directions.
    pub fn new(host: Host, others: impl IntoIterator<Item = Host>) -> Self {
        let others = others.into_iter().filter(|&other| other != host);
        let ways = Vec::from_iter(others.flat_map(|other| [(host, other), (other, host)]));
        for (from, to) in &ways {
            run(&format!("ip -n {} neighbour replace {} lladdr {NOWHERE} dev eth0", from.name(), to.address()));
        }
        Self(ways)
    }

    pub fn heal(self) {
        for (from, to) in self.0 {
            run(&format!("ip -n {} neighbour delete {} dev eth0", from.name(), to.address()));
        }
    }
}
