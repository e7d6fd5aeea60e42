//! Fits stored state to a plan. It is matched by each step's identity, and none is dropped or read in another way
//! unasked.

use std::collections::BTreeMap;

use weir_checkpoint::{Contents, Manifest, StepState, salted};
use weir_connectors::Destination;
use weir_operators::Migration;
use weir_plan::{Meaning, Operation, Plan, as_argument};
use weir_record::{Report, Result, nearest};

use crate::Consent;
use crate::outputs::{self, Past, Sinks, Successors};

/// Each of a plan's steps that holds keyed state, with none in it yet. Digests are salted for `run`.
pub fn empty_steps(plan: &Plan, run: &str) -> Result<BTreeMap<String, StepState>> {
    let mut steps = BTreeMap::new();
    for step in &plan.steps {
        let Some(mut meaning) = plan.meaning(step.node) else { continue };
        meaning.key_code = meaning.key_code.map(|digest| salted(run, &digest));
        let layouts = weir_operators::layouts(&plan.nodes[step.node])?;
        // A process function need not have state, and its step then needs no `id`.
        let is_stateless = matches!(&plan.nodes[step.node].operation, Operation::Process(process)
            if process.function.signature.process.states.is_empty() && !process.function.signature.process.has_timers);
        if !is_stateless {
            steps
                .insert(step.identity.clone(), StepState { meaning, tables: vec![Vec::new(); layouts.len()], layouts });
        }
    }
    Ok(steps)
}

/// The stored state as the plan's steps take it over. It tells the sources where they go on; sinks are left as they are.
pub fn fit(plan: &mut Plan, stored: &Manifest, past: Past, consent: &Consent) -> Result<Contents> {
    let mut contents = stored.contents.clone();
    check_names(plan, contents.steps.keys().chain(contents.sources.keys()).chain(contents.sinks.keys()), consent)?;
    let planned = empty_steps(plan, &stored.mark.run)?;
    let is_kept = |identity: &String| !consent.drop_state.contains(identity);
    contents.steps.retain(|identity, step| {
        is_kept(identity) && (step.segments().next().is_some() || planned.contains_key(identity))
    });
    contents.sources.retain(|identity, bookmarks| is_kept(identity) && !bookmarks.is_empty());
    contents.watermarks.retain(|identity, _| is_kept(identity));
    contents.subtask_watermarks.retain(|identity, _| is_kept(identity));
    let successors = Successors::find(plan, &contents.sinks, past);
    for (identity, sink) in &mut contents.sinks {
        sink.undelivered.retain(|_, queue| is_kept(identity) && !queue.is_empty());
        if !sink.undelivered.is_empty() && !successors.has(identity) {
            return Err(homeless(identity, "output that it has yet to deliver", plan));
        }
    }

    fit_unpublished(plan, &mut contents.sinks, past == Past::OwnRun, consent)?;

    for (identity, state) in &mut contents.steps {
        let is_empty = state.segments().next().is_none();
        check_step(plan, &planned, identity, state, is_empty, consent)?;
    }
    for (identity, bookmarks) in &mut contents.sources {
        let step = plan.steps.iter().find(|step| step.identity == *identity);
        let Some((step, Operation::Source(source, _))) = step.map(|step| (step, &mut plan.nodes[step.node].operation))
        else {
            return Err(homeless(identity, "a position in its input", plan));
        };
        if past == Past::Savepoint {
            source.expect_savepoint();
        }
        let resumed = source.resume(bookmarks, consent.input_unchanged.contains(identity));
        resumed.map_err(|report| step.own(report.within(format!("step `{identity}` cannot go on reading"))))?;
    }
    Ok(contents)
}

/// Refuses output for a service that no sink of the plan would publish, unless that is to be dropped. Only a run that
/// `goes_on` may send it to another target, as when a wrong one has been mended.
pub fn fit_unpublished(plan: &Plan, sinks: &mut Sinks, goes_on: bool, consent: &Consent) -> Result<()> {
    for (identity, state) in sinks {
        state.unpublished.retain(|_| !consent.drop_state.contains(identity));
        let own = outputs::sinks(plan).find(|&(node, _)| plan.sink_identity(node) == *identity);
        let now = own.and_then(|(_, sink)| sink.staged()).map(|sink| sink.destination());
        let fits = |then: &&Destination| {
            now.as_ref().is_some_and(|now| now == *then || goes_on && now.progress == then.progress)
        };
        if let Some(then) = state.unpublished.iter().map(|it| &it.destination).find(|then| !fits(then)) {
            let Destination { target, progress } = then;
            return Err(Report::invalid(format!("step `{identity}` has stored output that {target} may not have yet"))
                .detail(format!("that step no longer writes there exactly once, with its progress in `{progress}`"))
                .help(format!("put it back as it was, or pass {} to go on without", flag("drop-state", identity))));
        }
    }
    Ok(())
}

/// Refuses a plan that could not take over whatever state a running one may have by then.
///
/// # Errors
/// At the first step whose state would be lost or misread.
pub fn check_successor(old: &Plan, new: &Plan, consent: &Consent) -> Result<()> {
    if old.recovery.folder != new.recovery.folder {
        return Err(Report::invalid("a running job's `checkpoint.url` cannot be changed")
            .help("stop the job, and start it from that savepoint under the new one"));
    }
    check_names(new, old.steps.iter().map(|step| &step.identity), consent)?;
    let (planned, is_kept) = (empty_steps(new, "")?, |identity: &String| !consent.drop_state.contains(identity));
    for (identity, state) in empty_steps(old, "")?.iter().filter(|(identity, _)| is_kept(identity)) {
        check_step(new, &planned, identity, state, false, consent)?;
    }
    let sources = |plan: &Plan| {
        let own = plan.steps.iter().filter(|step| matches!(plan.nodes[step.node].operation, Operation::Source(..)));
        Vec::from_iter(own.map(|step| step.identity.clone()))
    };
    let gone = sources(old).into_iter().find(|identity| is_kept(identity) && !sources(new).contains(identity));
    gone.map_or(Ok(()), |identity| Err(homeless(&identity, "a position in its input", new)))
}

fn check_names<'a>(plan: &'a Plan, stored: impl Iterator<Item = &'a String>, consent: &Consent) -> Result<()> {
    let known = Vec::from_iter(plan.steps.iter().map(|step| &step.identity).chain(stored).map(String::as_str));
    let mut named = consent.drop_state.iter().chain(&consent.keys_unchanged).chain(&consent.input_unchanged);
    let Some(unknown) = named.find(|name| !known.contains(&name.as_str())) else { return Ok(()) };
    let help =
        nearest(unknown, known).map_or("name a step by its `id`".into(), |near| format!("did you mean `{near}`?"));
    Err(Report::invalid(format!("neither the job nor its stored state has a step `{unknown}`")).help(help))
}

fn flag(option: &str, identity: &str) -> String {
    format!("`--{option} {}`", as_argument(identity))
}

fn homeless(identity: &str, what: &str, plan: &Plan) -> Report {
    let others = plan.steps.iter().map(|step| &step.identity[..]).filter(|&other| other != identity);
    let rename =
        nearest(identity, others).map(|near| format!("if `{near}` is that step, give it its old name back; or "));
    Report::invalid(format!("step `{identity}` has stored {what}, but the job has no such step any more"))
        .help(format!("{}pass {} to go on without it", rename.unwrap_or_default(), flag("drop-state", identity)))
}

/// `planned` is what [`empty_steps`] gives for the plan.
fn check_step(
    plan: &Plan,
    planned: &BTreeMap<String, StepState>,
    identity: &String,
    old: &StepState,
    is_empty: bool,
    consent: &Consent,
) -> Result<()> {
    let step = plan.steps.iter().find(|step| step.identity == *identity);
    let (step, new) = step.zip(planned.get(identity)).ok_or_else(|| homeless(identity, "state", plan))?;
    let has_same_keys = consent.keys_unchanged.contains(identity);
    let mut migrations =
        old.layouts.iter().zip(&new.layouts).map(|(old, new)| Migration::plan(plan, step.node, old, new));
    let drop = format!("pass {} to start it empty", flag("drop-state", &step.identity));
    let refuse = |what: &str, old: String, new: String| {
        Err(Report::invalid(format!("step `{}` cannot take over its state: {what}", step.name))
            .at(&step.place)
            .detail(format!("it was: {old}"))
            .detail(format!("it is:  {new}"))
            .help(format!("change it back, or {drop}")))
    };
    let (before, now) = (&old.meaning, &new.meaning);
    let types = |meaning: &Meaning| Vec::from_iter(meaning.key.fields.iter().map(|field| field.ty.clone()));
    // Even with no keys it has a watermark, which is of use only to the same windows.
    if is_empty && before.verb == now.verb {
        Ok(())
    } else if types(before) != types(now) {
        refuse("its key has another type", before.key.to_string(), now.key.to_string())
    } else if before.verb != now.verb {
        refuse("it does something else", before.verb.clone(), now.verb.clone())
    } else if let Some(obstacle) = migrations.find_map(Result::err) {
        let remedy = obstacle.remedy().map(|remedy| format!("{remedy}; or ")).unwrap_or_default();
        refuse("its state has another type", old.types(), new.types())
            .map_err(|report| report.detail(obstacle.message()).with_help(|help| remedy + &help))
    } else if let Some((before, now)) =
        before.ttl.zip(now.ttl).map(|(before, now)| (before.domain, now.domain)).filter(|(before, now)| before != now)
    {
        refuse("its `ttl` goes by another time", format!("{before:?} time"), format!("{now:?} time"))
    } else if (&before.key_from, &before.key_code) != (&now.key_from, &now.key_code) && !has_same_keys {
        let same = flag("keys-unchanged", &step.identity);
        let code = if before.key_from == now.key_from { ", with another module or `config`" } else { "" };
        refuse("its key has changed", before.key_from.clone(), format!("{}{code}", now.key_from)).map_err(|report| {
            report.help(format!("if each record still gets the same key, pass {same}; otherwise {drop}"))
        })
    } else {
        Ok(())
    }
}
