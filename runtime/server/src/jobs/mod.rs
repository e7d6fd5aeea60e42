//! A server's jobs. Each takes one request at a time.

mod changing;
mod draft;
mod job;
mod life;
mod outage;
mod rollout;
mod savepoints;
mod taking_up;
mod view;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};

use weir_control::Stop;
use weir_record::{Report, nearest};

use self::draft::Draft;
pub use self::draft::planned_checkpoints;
pub use self::job::Job;
use crate::catalog::{Course, JobRecord};
use crate::host::Host;
use crate::model::{self, Submission};
use crate::problem::{Outcome, Problem};
use crate::{lock, random_hex};

pub struct Jobs {
    pub host: Arc<Host>,
    by_name: Mutex<BTreeMap<String, Arc<Job>>>,
}

impl Jobs {
    /// Takes up the jobs of the catalog, and resumes those that were running.
    pub fn resume(host: Host) -> Outcome<Self> {
        let (host, mut by_name) = (Arc::new(host), BTreeMap::new());
        for record in host.catalog.jobs()? {
            let job = Job::new(&host, record);
            job.take_up_when_possible()?;
            by_name.insert(job.name.clone(), job);
        }
        Ok(Self { host, by_name: by_name.into() })
    }

    pub fn all(&self) -> Vec<Arc<Job>> {
        lock(&self.by_name).values().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Outcome<Arc<Job>> {
        let by_name = lock(&self.by_name);
        by_name.get(name).cloned().ok_or_else(|| {
            let near = nearest(name, by_name.keys().map(String::as_str));
            let help = near.map_or("`weir job list` shows its jobs".into(), |near| format!("did you mean `{near}`?"));
            Problem::not_found(Report::invalid(format!("the server has no job `{name}`")).help(help))
        })
    }

    pub fn submit(&self, submission: &Submission) -> Outcome<model::Job> {
        if submission.dry_run {
            return Err(Report::invalid("only an update has a `dry_run`")
                .help("leave it out: a job that is refused leaves no trace")
                .into());
        }
        let id = random_hex::<6>()?;
        let draft = Draft::submitted(&self.host, &id, submission)?;
        let (name, current, (error, previous, pending, history)) =
            (draft.name.clone(), draft.revision.clone(), Default::default());
        let job = Job::new(
            &self.host,
            JobRecord { name, id, course: Course::Stopped, error, current, previous, pending, history },
        );
        let turn = job.turn()?;
        match lock(&self.by_name).entry(job.name.clone()) {
            Entry::Vacant(place) => place.insert(job.clone()),
            Entry::Occupied(_) => {
                let report = Report::failed(format!("there is a job `{}` already", job.name));
                return Err(Problem::conflict(
                    report.help("update or cancel that one, or give this one another `name`"),
                ));
            }
        };
        let begun = job.begin(draft, submission);
        drop(turn);
        match begun {
            Ok(()) => Ok(job.view(true)),
            Err(problem) => self.remove(&job).and(Err(problem)),
        }
    }

    pub fn cancel(&self, name: &str) -> Outcome<()> {
        self.remove(&self.get(name)?)
    }

    fn remove(&self, job: &Arc<Job>) -> Outcome<()> {
        job.forget()?;
        lock(&self.by_name).retain(|_, other| !Arc::ptr_eq(other, job));
        Ok(())
    }

    /// Ends every job at once, since they are another server's now.
    pub fn abandon(&self) {
        self.all().iter().for_each(|job| job.close(Stop::Cancel));
    }

    /// Stops every job with a checkpoint. They stay running in the catalog, and so resume with the server.
    pub fn suspend(&self) {
        let jobs = self.all();
        jobs.iter().for_each(|job| job.close(Stop::Suspend));
        jobs.iter().for_each(|job| drop(job.wait_until(job::Status::is_at_rest)));
    }
}
