//! Why a request has had no success, and whether sending it again can help.

use kafka_protocol::ResponseError;
use weir_record::{Report, Result};

use crate::kafka::faults::{code_numbered, of_refusal};

pub(super) enum Setback {
    /// With the broker's code.
    Refused(i16),
    Failed(Report),
}

pub(super) type Attempt<T> = Result<T, Setback>;

pub(super) fn succeeded(code: i16) -> Attempt<()> {
    if code == 0 { Ok(()) } else { Err(Setback::Refused(code)) }
}

impl From<Report> for Setback {
    fn from(report: Report) -> Self {
        Self::Failed(report)
    }
}

impl Setback {
    /// Whether the coordinator is still ending the last transaction.
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Refused(code) if *code == ResponseError::ConcurrentTransactions.code())
    }

    pub fn may_pass(&self) -> bool {
        match self {
            Self::Refused(code) => {
                self.is_busy() || ResponseError::try_from_code(*code).is_some_and(|it| it.is_retriable())
            }
            Self::Failed(report) => report.is_outage(),
        }
    }

    pub fn report(self, doing: &str) -> Report {
        match self {
            Self::Refused(code) => of_refusal(doing, code_numbered(code)),
            Self::Failed(report) => report,
        }
    }
}
