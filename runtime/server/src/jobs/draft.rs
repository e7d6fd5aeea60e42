//! What a job would be after a request: its job file, with modules pinned and variables at hand.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use weir_connectors::folder_identity;
use weir_control::Program;
use weir_options::show_size;
use weir_plan::{Amendment, JobFile, ModuleRef, Operation, Outline, Plan, PlanContext, Terms};
use weir_record::{Report, nearest};

use crate::catalog::{Code, JobRecord, Revision, StepCode, Variables, alias_in_step};
use crate::host::Host;
use crate::model::{Submission, SwapRequest, Variable};
use crate::problem::{Outcome, Problem};
use crate::random_hex;

/// Every step's place has a copy of the job file's name.
const MAX_FILE_NAME: usize = 1024;

#[derive(Clone)]
pub struct Draft {
    pub name: String,
    pub revision: Revision,
    pub variables: Variables,
}

fn require_aliases(given: &BTreeMap<String, String>, known: &[&str]) -> Outcome<()> {
    let Some(unknown) = given.keys().find(|alias| !known.contains(&alias.as_str())) else { return Ok(()) };
    let help = match nearest(unknown, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "it has no modules; add one with an update".into(),
        None => format!("use the alias under its `modules`: `{}`", known.join("`, `")),
    };
    Err(Report::invalid(format!("the job has no module `{unknown}`")).help(help).into())
}

pub fn lacking_variables(job: &str, names: &[String]) -> Report {
    let options = String::from_iter(names.iter().map(|name| format!(" --var {name}=VALUE")));
    Report::failed(format!("job `{job}` needs the values of its variables again: `{}`", names.join("`, `")))
        .detail("they were only on the disk that this server was rebuilt without")
        .help(format!("run `weir job start {job}{options}`, or that without `--var` if they are in your environment"))
}

impl Draft {
    /// The `given` values count only in place of those that the server has lost.
    pub fn current(host: &Host, record: &JobRecord, given: &BTreeMap<String, Variable>) -> Outcome<Self> {
        let variables = match host.catalog.lost_variables(&record.current) {
            [] => host.catalog.variables(&record.current)?,
            lost => {
                let value = |name: &String| Some((name.clone(), given.get(name)?.text()));
                let values = lost.iter().map(value).collect::<Option<_>>();
                values.ok_or_else(|| Problem::conflict(lacking_variables(&record.name, lost)))?
            }
        };
        Ok(Self { name: record.name.clone(), revision: record.current.clone(), variables })
    }

    /// The same, as another revision.
    pub fn next(host: &Host, record: &JobRecord, given: &BTreeMap<String, Variable>) -> Outcome<Self> {
        let mut draft = Self::current(host, record, given)?;
        draft.revision.label = format!("{}-{}", record.id, random_hex::<6>()?);
        Ok(draft)
    }

    pub fn submitted(host: &Host, id: &str, submission: &Submission) -> Outcome<Self> {
        let missing = || Report::invalid("the request has no job").help("send a job file, or its text as `job`");
        let revision = Revision {
            label: id.into(),
            file: submission.file.clone().unwrap_or("job.yaml".into()),
            text: submission.job.clone().ok_or_else(missing)?,
            has_variables: false,
            variables: Vec::new(),
            checkpoints: None,
            parallelism: submission.parallelism,
            code: Code::default(),
        };
        let mut draft = Self { name: String::new(), revision, variables: Variables::new() };
        draft.set_variables(&submission.vars);
        let job = draft.parse(host)?;
        draft.name = job.name().into();
        draft.pin(host, &job, None, submission).map(|()| draft)
    }

    /// What swaps and rescales have done stays, unless the update changes that very thing.
    pub fn updated(mut self, host: &Host, submission: &Submission) -> Outcome<Self> {
        let before = self.parse(host).ok();
        self.set_variables(&submission.vars);
        let Revision { file, text, code, .. } = &mut self.revision;
        (*file, *text) =
            (submission.file.as_ref().unwrap_or(file).clone(), submission.job.as_ref().unwrap_or(text).clone());
        let mut steps = std::mem::take(&mut code.steps);
        let (job, modules) = (self.parse(host)?, self.revision.code.modules.clone());
        if job.name() != self.name {
            let report =
                Report::invalid(format!("this is job `{}`, but the job file names `{}`", self.name, job.name()));
            return Err(report.help("a job keeps its name; submit the other as a new job").into());
        }
        self.pin(host, &job, before.as_ref(), submission)?;
        steps.retain(|step, own| {
            own.modules.retain(|alias, _| modules.get(alias) == self.revision.code.modules.get(alias));
            own.config
                .take_if(|_| before.as_ref().and_then(|before| before.step_digest(step)) != job.step_digest(step));
            job.step_digest(step).is_some() && *own != StepCode::default()
        });
        let is_same = before.is_some_and(|before| before.parallelism() == job.parallelism());
        self.revision.parallelism = submission.parallelism.or(self.revision.parallelism.filter(|_| is_same));
        self.revision.code.steps = steps;
        Ok(self)
    }

    /// Pins the job's modules. A bare name keeps the version that it has, as does all of a job file that is not sent again.
    fn pin(&mut self, host: &Host, job: &JobFile, before: Option<&JobFile>, submission: &Submission) -> Outcome<()> {
        require_aliases(&submission.modules, &Vec::from_iter(job.modules().iter().map(|module| &module.alias[..])))?;
        let running = std::mem::take(&mut self.revision.code.modules);
        for ModuleRef { alias, target, place, .. } in job.modules() {
            let was = |module: &ModuleRef| module.alias == *alias && module.target == *target;
            let is_as_before = before.is_some_and(|before| before.modules().iter().any(was));
            let may_stay = submission.job.is_none() || !target.contains(['@', ':']);
            let kept = running.get(alias).filter(|pin| pin.name == *target || (is_as_before && may_stay));
            let pinned = match (submission.modules.get(alias), kept) {
                (None, Some(pin)) => Ok(pin.clone()),
                (given, _) => host.pin(given.unwrap_or(target)),
            };
            self.revision.code.modules.insert(
                alias.clone(),
                pinned.map_err(|mut problem| {
                    problem.report = problem.report.at(place);
                    problem
                })?,
            );
        }
        Ok(())
    }

    pub fn swapped(mut self, host: &Host, previous: Option<&Code>, swap: &SwapRequest) -> Outcome<Self> {
        if swap.back && previous.is_none() {
            return Err(Report::invalid("the job has never had other code").help("name the modules to swap to").into());
        }
        let Revision { text, file, .. } = &self.revision;
        let used =
            |variable: &dyn Fn(&str) -> Option<String>| Outline::read(text, file, variable).map(|it| it.variables);
        let own = |name: &str| self.variables.get(name).cloned();
        if used(&own)? != used(&|name| swap.vars.get(name).map(Variable::text).or(own(name)))? {
            let report = Report::invalid("a swap cannot change a variable that the job file uses");
            return Err(report.help("use another name in `config`, or update the job").into());
        }
        let (job, code) = (self.parse(host)?, &mut self.revision.code);
        require_aliases(&swap.modules, &Vec::from_iter(code.modules.keys().map(String::as_str)))?;
        if let Some(previous) = previous.filter(|_| swap.back) {
            code.modules.iter_mut().for_each(|(alias, pin)| *pin = previous.modules.get(alias).unwrap_or(pin).clone());
            code.steps = previous.steps.clone();
            code.steps.retain(|step, _| job.step_digest(step).is_some());
        }
        for (alias, target) in &swap.modules {
            let pin = host.pin(target)?;
            for step in &swap.steps {
                code.steps.entry(step.clone()).or_default().modules.insert(alias.clone(), pin.clone());
            }
            if swap.steps.is_empty() {
                code.steps.values_mut().for_each(|step| drop(step.modules.remove(alias)));
                code.modules.insert(alias.clone(), pin);
            }
        }
        for (step, patch) in &swap.config {
            match (&mut code.steps.entry(step.clone()).or_default().config, patch) {
                (Some(Value::Object(earlier)), Value::Object(patch)) => earlier.extend(patch.clone()),
                (config, _) => *config = Some(patch.clone()).filter(|patch| !patch.is_null()),
            }
        }
        code.steps.retain(|step, own| *own != StepCode::default() || job.step_digest(step).is_none());
        self.set_variables(&swap.vars);
        Ok(self)
    }

    fn set_variables(&mut self, given: &BTreeMap<String, Variable>) {
        self.variables.extend(given.iter().map(|(name, value)| (name.clone(), value.text())));
        self.revision.has_variables = !self.variables.is_empty();
        self.revision.variables = self.variables.keys().cloned().collect();
    }

    fn parse(&self, host: &Host) -> Outcome<JobFile> {
        let amendment = |own: &StepCode| Amendment {
            modules: own.modules.iter().map(|(alias, pin)| (alias.clone(), pin.to_string())).collect(),
            config: own.config.as_ref().map(Value::to_string),
        };
        let Revision { text, file, code, .. } = &self.revision;
        if file.len() > MAX_FILE_NAME {
            return Err(Report::invalid(format!("`file` has more than {MAX_FILE_NAME} bytes"))
                .help("shorten it")
                .into());
        }
        let terms = Terms {
            name: Some(self.name.clone()).filter(|name| !name.is_empty()),
            ceiling: Some(host.settings.function_ceiling.clone()),
            amendments: code.steps.iter().map(|(step, own)| (step.clone(), amendment(own))).collect(),
            checkpoints: host.shared_checkpoints(&self.name, self.revision.job_id()),
        };
        Ok(JobFile::parse_with(text, file, &|name| self.variables.get(name).cloned(), &terms)?)
    }

    pub fn plan(&self, host: &Host) -> Outcome<Program> {
        let (job, code) = (self.parse(host)?, &self.revision.code);
        let resolve = |ModuleRef { alias, step, .. }: &ModuleRef| {
            let pins = step.as_ref().and_then(|step| code.steps.get(step)).map_or(&code.modules, |own| &own.modules);
            let module =
                host.catalog.module(pins.get(alias).ok_or_else(|| Report::internal("a module is not pinned"))?)?;
            let alias = step.as_ref().map_or(alias.clone(), |step| alias_in_step(alias, step));
            Ok(weir_plan::Module { alias, digest: module.pin.digest, functions: module.functions })
        };
        let mut plan = job.plan(&PlanContext {
            base: host.base(),
            fence: host.fence.clone(),
            state_dir: &host.state_dir(&self.name),
            modules: job.modules().iter().map(resolve).collect::<Outcome<_>>()?,
            parallelism: self.revision.parallelism,
            default_parallelism: 1,
        })?;
        fit_to_server(&mut plan, host)?;
        let store = host.children.modules.clone();
        let modules = Arc::new(move |digest: &str| weir_sandbox::read_stored_module(&store, digest));
        Ok(Program { plan, modules, revision: Some(self.revision.label.clone()) })
    }
}

/// Where a job's file has it keep its checkpoints, as [`Host::chosen_checkpoints`] gives that.
pub fn planned_checkpoints(host: &Host, record: &JobRecord) -> Outcome<Option<PathBuf>> {
    Ok(host.chosen_checkpoints(&Draft::current(host, record, &BTreeMap::new())?.plan(host)?.plan))
}

fn fit_to_server(plan: &mut Plan, host: &Host) -> Outcome<()> {
    let is_pipe = |step: &&weir_plan::Step| matches!(&plan.nodes[step.node].operation, Operation::Source(it, _) if !it.can_reopen());
    if let Some(step) = plan.steps.iter().find(is_pipe) {
        let report = Report::invalid("a job on a server cannot read standard input or a pipe").at(&step.place);
        return Err(report.help("read files or a socket, or run it with `weir run`").into());
    }
    if host.settings.storage.is_some() && folder_identity(&plan.recovery.folder).starts_with(&host.settings.data_dir) {
        return Err(Report::invalid(
            "the job's `checkpoint.url` is on the server's own disk, which a rebuild would lose",
        )
        .help("remove it, so that the checkpoints go to the server's `--storage`; or give a shared folder or a URL")
        .into());
    }
    let slots = host.slots.shares().values().map(|share| share.slots).sum::<usize>();
    if plan.workers() > host.settings.slots && host.slots.has_members() {
        weir_cluster::require_shareable(plan)?;
    }
    if plan.workers() > slots {
        plan.notes.push(format!("it needs {} slots, and waits whenever the server has fewer", plan.workers()));
    }
    // A process takes up to twice its state's budget, and its functions need room too.
    let most = host.settings.job_memory / 2;
    if *plan.recovery.memory.get_or_insert(host.settings.job_memory / 3) > most {
        let report = Report::invalid(format!("this server allows a `state.memory` of at most {}", show_size(most)));
        return Err(report.help("lower it, or start the server with a higher `--max-job-memory`").into());
    }
    Ok(())
}

/// Refuses a swap that makes no sense for any job.
pub fn require_sense(swap: &SwapRequest) -> Outcome<()> {
    let has_code = !swap.modules.is_empty() || !swap.config.is_empty();
    let (message, help) = match () {
        () if swap.back && has_code => {
            ("a swap either goes back or names new code", "leave out `back`, or `modules` and `config`")
        }
        () if !swap.back && !has_code && swap.from_savepoint.is_none() => {
            ("the swap changes nothing", "give `modules`, `config` or `back`")
        }
        () if !swap.steps.is_empty() && swap.modules.is_empty() => {
            ("`steps` says which steps get the new `modules`, but there are none", "give `modules`")
        }
        () => return Ok(()),
    };
    Err(Report::invalid(message).help(help).into())
}

/// Refuses a swap for chosen `steps` of which one has no function of the new modules.
pub fn require_use(plan: &Plan, swap: &SwapRequest) -> Outcome<()> {
    let functions = plan.nodes.iter().filter_map(|node| node.operation.function());
    let used = Vec::from_iter(functions.map(|function| &plan.modules[function.module].alias));
    let is_unused = |step: &&String| !swap.modules.keys().any(|alias| used.contains(&&alias_in_step(alias, step)));
    let Some(step) = swap.steps.iter().find(is_unused) else { return Ok(()) };
    Err(Report::invalid(format!("step `{step}` has no function of these modules"))
        .help("leave it out of `steps`")
        .into())
}
