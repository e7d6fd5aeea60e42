//! `weir worker`: it offers its slots again and again, and lets in only its coordinator and the peers of its attempts.

use std::fs::DirBuilder;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_connectors::{Fence, folder_identity};
use weir_record::threads::{self, lock};
use weir_record::{Blame, Report, Result};

use crate::Children;
use crate::frames::send;
use crate::hosting::{Hosting, fingerprint};
use crate::link::{Identity, settle};
use crate::protocol::{Contact, HEARTBEAT, Hello, Offer, SILENCE, Welcome};
use crate::random_hex;

/// How long a worker that is to stop waits for its jobs to move.
const HANDOVER: Duration = Duration::from_secs(25);

/// How many callers may be proving themselves at once.
const MOST_STRANGERS: usize = 512;

/// How a worker runs.
pub struct WorkerSettings {
    /// Where it listens.
    pub listener: TcpListener,
    /// The `HOST:PORT` at which others reach that.
    pub address: String,
    /// How many slots it offers.
    pub slots: usize,
    /// Where it keeps modules, and state beyond a job's budget.
    pub data_dir: PathBuf,
    /// The folders that jobs may use. With none, they are those that the server allows.
    pub allowed_paths: Vec<PathBuf>,
    /// The resident bytes of one job's process.
    pub job_memory: u64,
    /// Says something to its operator.
    pub tell: fn(&str),
}

struct Door {
    identity: Identity,
    secret: [u8; 32],
    hosting: Hosting,
    /// Each caller holds a clone until it is known.
    strangers: Arc<()>,
}

/// Runs a worker until it `wants_stop` and its jobs have moved. `offer` takes a heartbeat to the server.
///
/// # Errors
/// If it cannot have its folder, or the server turns it away. One that is `Unreachable` is waited for.
pub fn work(
    settings: WorkerSettings,
    mut offer: impl FnMut(&Offer) -> Result<Welcome>,
    wants_stop: impl Fn() -> bool,
) -> Result<()> {
    let WorkerSettings { listener, address, slots, data_dir, allowed_paths, job_memory, tell } = settings;
    let data_dir = folder_identity(&data_dir);
    let (_lock, [modules, cache, scratch]) = take(&data_dir)?;
    let fence = if allowed_paths.is_empty() { Fence::default() } else { Fence::around(&allowed_paths, &data_dir) };
    let (identity, secret, children) =
        (Identity::new()?, random_hex::<32>()?, Children { modules, cache, memory: job_memory });
    let (contact, hosted) = (Contact { address, certificate: identity.certificate.clone() }, Default::default());
    let hosting = Hosting { children, scratch, fence, hosted };
    let door = Arc::new(Door { identity, secret: fingerprint(&secret), hosting, strangers: Arc::default() });
    let doorman = door.clone();
    threads::spawn("door", move || listener.incoming().for_each(|caller| doorman.let_in(caller, tell)))?;

    let (mut own, mut session, mut last_answer) =
        (Offer { contact, secret, slots, is_leaving: false }, None, Instant::now());
    let (mut leaving_since, mut is_cut_off) = (None, false);
    loop {
        if wants_stop() && !std::mem::replace(&mut own.is_leaving, true) {
            tell("handing its jobs over");
            leaving_since = Some(Instant::now());
        }
        let has_jobs = match offer(&own) {
            Ok(welcome) => {
                if session.replace(welcome.session) != Some(welcome.session) && !own.is_leaving {
                    tell(&format!("joined as {}, with {slots} slots", own.contact.address));
                }
                door.hosting.end_all_but(session);
                (last_answer, is_cut_off) = (Instant::now(), false);
                welcome.has_jobs
            }
            Err(fault) if fault.blame() == Blame::Unreachable => {
                if !std::mem::replace(&mut is_cut_off, true) {
                    tell(&format!(
                        "{}; waiting for it\n  help: {}",
                        fault.message(),
                        fault.remedy().unwrap_or_default()
                    ));
                }
                // By now the server has given it up, and its jobs run elsewhere.
                if last_answer.elapsed() >= SILENCE {
                    door.hosting.end_all_but(None);
                }
                false
            }
            Err(refusal) => return Err(refusal),
        };
        let is_free = !has_jobs && lock(&door.hosting.hosted).is_empty();
        if leaving_since.is_some_and(|since| is_free || since.elapsed() >= HANDOVER) {
            return Ok(());
        }
        std::thread::sleep(HEARTBEAT);
    }
}

/// Takes the folder for as long as the file is open, and gives those in it.
fn take(data_dir: &std::path::Path) -> Result<(std::fs::File, [PathBuf; 3])> {
    let unusable = |error: io::Error| {
        Report::failed(format!("cannot use `{}`: {error}", data_dir.display())).help("give another `--data-dir`")
    };
    let lock = weir_storage::local::lock_folder(data_dir).map_err(unusable)?.ok_or_else(|| {
        Report::failed(format!("another worker or a server is using `{}`", data_dir.display()))
            .help("give this one its own `--data-dir`")
    })?;
    let folders = ["fetched", "cache", "scratch"].map(|name| data_dir.join(name));
    weir_storage::local::unless_gone(std::fs::remove_dir_all(&folders[2])).map_err(unusable)?;
    folders.iter().try_for_each(|it| DirBuilder::new().recursive(true).mode(0o700).create(it)).map_err(unusable)?;
    Ok((lock, folders))
}

impl Door {
    fn let_in(self: &Arc<Self>, caller: io::Result<TcpStream>, tell: fn(&str)) {
        let (door, stranger) = (self.clone(), self.strangers.clone());
        // With no room for another file or thread, callers are left to try again.
        let Some(caller) = caller.ok().filter(|_| Arc::strong_count(&stranger) <= MOST_STRANGERS) else {
            return std::thread::sleep(HEARTBEAT / 25);
        };
        let from = caller.peer_addr().map_or("someone".into(), |address| address.ip().to_string());
        _ = threads::spawn("caller", move || {
            if let Err(why) = door.serve(caller, stranger) {
                tell(&format!("turned {from} away: {why}"));
            }
        });
    }

    fn serve(&self, caller: TcpStream, stranger: Arc<()>) -> Result<(), &'static str> {
        let (link, Hello { secret, between }) =
            self.identity.accept(caller).or(Err("it is no part of this cluster"))?;
        let peer = between.map(|[from, to]| (from, self.hosting.callers(&secret, to)));
        let verdict = match &peer {
            Some((_, None)) => Err("its attempt is over, or never ran here"),
            None if fingerprint(&secret) != self.secret => Err("it is not this worker's coordinator"),
            _ => Ok(()),
        };
        // A caller that is gone by now is missed by whoever waits for it.
        _ = send(
            &link,
            &verdict.map_err(|why| Report::temporary(format!("a worker has turned a connection away: {why}"))),
        );
        verdict?;
        drop(stranger);
        match peer {
            Some((from, callers)) => {
                _ = settle(link).ok().zip(callers).map(|(link, callers)| callers.send((from, link)))
            }
            None => _ = self.hosting.serve(link),
        }
        Ok(())
    }
}
