//! The engine as a library, for tests that set what the command line does not: credit, barriers and processes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_control::{Launcher, Observer, Program, RunOptions, Summary};
use weir_plan::{JobFile, Module, Plan, PlanContext};
use weir_sandbox::Sandbox;

use crate::support::{Folder, kept, module};

/// A sandbox with the probes loaded, and the probes as a job's module `m`.
pub fn sandbox() -> (Arc<Sandbox>, Module) {
    let sandbox = Sandbox::new(Some(&kept("modules"))).unwrap();
    let probes = sandbox.load(&std::fs::read(module("tests/guests/probes")).unwrap()).unwrap();
    let probes = Module { alias: "m".into(), digest: probes.digest().into(), functions: probes.functions().to_vec() };
    (Arc::new(sandbox), probes)
}

pub fn plan(folder: &Folder, text: &str, probes: &Module, parallelism: usize) -> Plan {
    let (base, state_dir, modules) = (&folder.path(""), &folder.path("state"), vec![probes.clone()]);
    let context = PlanContext {
        base,
        fence: Default::default(),
        state_dir,
        modules,
        parallelism: None,
        default_parallelism: parallelism,
    };
    let planned = JobFile::parse(text, "job.yaml", &|_| None).and_then(|job| job.plan(&context));
    planned.unwrap_or_else(|report| panic!("{report}\n{text}"))
}

/// Turns a deadlock into a failure.
struct Watchdog(Instant);

impl Observer for Watchdog {
    fn progress(&mut self, summary: &Summary) {
        assert!(Instant::now() < self.0, "the job is stuck at {summary:#?}");
    }
}

/// Runs a plan to its end, with one checkpoint after another all the way.
pub fn run(plan: &Plan, launcher: &mut dyn Launcher) -> Summary {
    let mut watchdog = Watchdog(Instant::now() + Duration::from_secs(120));
    let mut plan = plan.clone();
    plan.recovery.checkpoints.iter_mut().for_each(|checkpoints| checkpoints.interval = Duration::ZERO);
    let program = Program { plan, modules: Arc::new(|_| Ok(Vec::new())), revision: None };
    let finished = weir_control::run(&program, &RunOptions::default(), launcher, &mut watchdog);
    finished.unwrap_or_else(|report| panic!("{report}")).summary
}
