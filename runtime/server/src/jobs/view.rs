//! A server's job as the API shows it.

use super::Job;
use crate::catalog::Code;
use crate::model::{self, Logs, SampleQuery};
use crate::problem::Outcome;

impl Job {
    /// Only if it `is_whole` does it have what may be large.
    pub fn view(&self, is_whole: bool) -> model::Job {
        let status = self.status();
        let (record, life) = (&status.record, status.life.as_ref());
        let whole = Some(record).filter(|_| is_whole);
        let amended = whole.iter().flat_map(|record| &record.current.code.steps);
        model::Job {
            name: self.name.clone(),
            waiting: life.and_then(|life| life.waiting.clone()),
            modules: record.current.code.shown(),
            error: life.map_or(record.error.clone(), |life| life.fault.clone()),
            restarts: status.restarts,
            job: whole.map(|record| record.current.text.clone()),
            previous_modules: whole.and_then(|record| record.previous.as_ref()).map(Code::shown),
            lost_variables: whole.map(|it| self.host.catalog.lost_variables(&it.current).into()).unwrap_or_default(),
            config: amended.filter_map(|(step, own)| Some((step.clone(), own.config.clone()?))).collect(),
            history: whole.map(|record| record.history.clone()).unwrap_or_default(),
            ..status.trend.view(status.state(), status.deployed.as_deref(), is_whole)
        }
    }

    pub fn sample(&self, SampleQuery { step, from }: &SampleQuery) -> Outcome<Logs> {
        let Some(deployed) = self.status().deployed.clone() else { return Ok(Logs { lines: Vec::new(), next: 0 }) };
        Ok(self.samples.read(deployed.output(step.as_deref())?, from.unwrap_or(0)))
    }
}
