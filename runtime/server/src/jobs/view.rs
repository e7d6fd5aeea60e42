//! A server's job as the API shows it.

use weir_record::Report;

use super::Job;
use crate::catalog::Code;
use crate::model::{self, Logs, SampleQuery};
use crate::problem::{Outcome, Problem};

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
        let status = self.status();
        let state = status.state();
        let output = match &status.deployed {
            _ if state.is_at_rest() => {
                let report = Report::failed(format!("job `{}` is {state}", self.name));
                return Err(Problem::conflict(report.help("only a job that runs has records to show")));
            }
            Some(deployed) => deployed.output(step.as_deref())?,
            None => return Ok(Logs { lines: Vec::new(), next: 0 }),
        };
        Ok(self.samples.read(output, from.unwrap_or(0)))
    }
}
