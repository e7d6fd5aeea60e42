//! `weir run --ui`: the console, and the routes that show one job, beside a run in this process.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Path, Query, State};
use axum::routing::{any, get};
use axum::{Json, Router};
use weir_control::{Ending, Finished, Observer, Stop, Summary};
use weir_dataflow::Output;
use weir_plan::Plan;
use weir_record::{Report, Result, threads};

use super::{TICK, console, plumbing};
use crate::access::Token;
use crate::model::{self, About, Job, LogQuery, Logs, SampleQuery};
use crate::problem::{Outcome, Problem};
use crate::watching::{Deployed, Log, Samples, Trend};
use crate::{lock, now, random_hex};

/// An open page asks more often than this. A run that has ended stays for as long, so that the page can say how.
const LAST_LOOK: Duration = Duration::from_millis(1500);

/// Watches a run for the console, and passes everything on to another observer.
pub struct RunConsole<'a> {
    /// The link that signs in.
    pub link: String,
    run: Arc<Run>,
    next: &'a mut dyn Observer,
}

struct Run {
    deployed: Arc<Deployed>,
    text: String,
    log: Log,
    samples: Samples,
    status: Mutex<Status>,
}

#[derive(Default)]
struct Status {
    state: model::State,
    error: Option<String>,
    restarts: u64,
    trend: Trend,
    last_look: Option<Instant>,
}

impl Run {
    fn view(&self, is_whole: bool) -> Job {
        let (mut status, plan) = (lock(&self.status), &self.deployed.plan);
        status.last_look = Some(Instant::now());
        Job {
            name: plan.name.clone(),
            modules: plan.modules.iter().map(|it| (it.alias.clone(), format!("sha256:{}", it.digest))).collect(),
            error: status.error.clone(),
            restarts: status.restarts,
            job: is_whole.then(|| self.text.clone()),
            ..status.trend.view(status.state, Some(&self.deployed), is_whole)
        }
    }

    fn named(&self, name: &str) -> Outcome<&Self> {
        let own = &self.deployed.plan.name;
        let unknown =
            || Report::invalid(format!("there is no job `{name}`")).help(format!("this is the run of `{own}`"));
        Some(self).filter(|_| name == own).ok_or_else(|| Problem::not_found(unknown()))
    }
}

fn router(run: Arc<Run>, token: Token) -> Router {
    type Shown = State<Arc<Run>>;
    let refuse = async || {
        let report = Report::failed("`weir run --ui` only shows its job");
        Problem::conflict(report.help("for the rest, submit the job to `weir serve`"))
    };
    let show = async |State(run): Shown, Path(name): Path<String>| run.named(&name).map(|run| Json(run.view(true)));
    let logs = async |State(run): Shown, Path(name): Path<String>, Query(query): Query<LogQuery>| {
        run.named(&name).map(|run| Json(run.log.since(query.from.unwrap_or(0))))
    };
    let sample = async |State(run): Shown, Path(name): Path<String>, Query(query): Query<SampleQuery>| {
        let output = run.named(&name)?.deployed.output(query.step.as_deref())?;
        Outcome::<Json<Logs>>::Ok(Json(run.samples.read(output, query.from.unwrap_or(0))))
    };
    console::pages()
        .route("/v1/about", get(async || About::new(true)))
        .route("/v1/jobs", get(async |State(run): Shown| Json([run.view(false)])).fallback(refuse))
        .route("/v1/jobs/{name}", get(show).fallback(refuse))
        .route("/v1/jobs/{name}/logs", get(logs))
        .route("/v1/jobs/{name}/sample", get(sample))
        .fallback(any(refuse))
        .with_state(run)
        .layer(axum::middleware::from_fn_with_state(token, plumbing::guard))
}

impl<'a> RunConsole<'a> {
    /// Serves on loopback until the process ends. Port 0 is any free one. `text` is the job file's.
    ///
    /// # Errors
    /// If it cannot have the port.
    pub fn start(port: u16, plan: &Plan, text: String, next: &'a mut dyn Observer) -> Result<Self> {
        let unusable = |error: std::io::Error| {
            Report::failed(format!("cannot show the console on port {port}: {error}"))
                .help("choose another with `--ui=PORT`")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(unusable)?;
        let address = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).map_err(unusable)?;
        // Never `WEIR_TOKEN`, or the link would open that server too.
        let token = Token::of(&random_hex::<32>()?);
        let (log, samples, status) = Default::default();
        let run = Arc::new(Run { deployed: Deployed::of(plan), text, log, samples, status });
        lock(&run.status).trend.restart();
        let link = token.pass(now()).link(&format!("http://{address}"));
        let (runtime, router) = (super::runtime()?, router(run.clone(), token));
        threads::spawn("console", move || {
            drop(runtime.block_on(super::accept(listener, None, router, Default::default())))
        })?;
        Ok(Self { link, run, next })
    }

    /// Shows how the run has ended, and waits for an open page to see that.
    pub fn end(self, ended: &Result<Finished>) {
        let (mut status, ended_at) = (lock(&self.run.status), Instant::now());
        ended.iter().for_each(|finished| status.trend.add(&finished.summary, now()));
        (status.state, status.error) = match ended {
            Ok(Finished { ending: Ending::InputEnded, .. }) => (model::State::Finished, None),
            Ok(_) => (model::State::Stopped, None),
            Err(fault) => (model::State::Failed, Some(fault.to_string())),
        };
        drop(status);
        while lock(&self.run.status).last_look.is_some_and(|look| look < ended_at && look.elapsed() < LAST_LOOK) {
            std::thread::sleep(TICK);
        }
        // Its answer is still on its way.
        if lock(&self.run.status).last_look >= Some(ended_at) {
            std::thread::sleep(TICK);
        }
    }
}

impl Observer for RunConsole<'_> {
    fn progress(&mut self, summary: &Summary) {
        lock(&self.run.status).trend.add(summary, now());
        self.next.progress(summary);
    }

    fn log(&mut self, step: &str, subtask: usize, lines: &[String]) {
        self.run.log.add(&format!("{step} {subtask}"), lines.iter().map(String::as_str));
        self.next.log(step, subtask, lines);
    }

    fn wanted_samples(&mut self) -> Vec<Output> {
        self.run.samples.due(Instant::now())
    }

    fn sample(&mut self, output: Output, subtask: usize, records: &[String]) {
        self.run.samples.add(output, subtask, records);
    }

    fn note(&mut self, text: &str) {
        self.run.log.add("weir", [text]);
        self.next.note(text);
    }

    fn restarting(&mut self, fault: &Report, wait: Duration) {
        let (shown, mut status) = (fault.to_string(), lock(&self.run.status));
        self.run.log.add("weir", shown.lines());
        (status.state, status.error, status.restarts) = (model::State::Recovering, Some(shown), status.restarts + 1);
        drop(status);
        self.next.restarting(fault, wait);
    }

    fn resuming(&mut self, checkpoint: u64) {
        self.next.resuming(checkpoint);
    }

    fn started(&mut self) {
        let mut status = lock(&self.run.status);
        (status.state, status.error) = (model::State::Running, None);
        drop(status);
        self.next.started();
    }

    fn wants_stop(&mut self) -> Option<Stop> {
        self.next.wants_stop()
    }
}
