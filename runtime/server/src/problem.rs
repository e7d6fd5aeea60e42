//! A report with the HTTP status that it calls for.

use axum::http::StatusCode;
use weir_record::{Blame, Report};

pub type Outcome<T> = Result<T, Problem>;

#[derive(Clone, Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub report: Report,
}

impl Problem {
    pub fn not_found(report: Report) -> Self {
        Self { status: StatusCode::NOT_FOUND, report }
    }

    /// The request is sound, but cannot be carried out as things are.
    pub fn conflict(report: Report) -> Self {
        match report.blame() {
            Blame::Internal => Self::of_server(report),
            _ => Self { status: StatusCode::CONFLICT, report },
        }
    }

    pub fn of_server(report: Report) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, report }
    }

    /// The same, but as a refusal by the job if it was a fault of the request.
    pub fn refused(self) -> Self {
        if self.status == StatusCode::BAD_REQUEST { Self::conflict(self.report) } else { self }
    }
}

impl From<Report> for Problem {
    fn from(report: Report) -> Self {
        match report.blame() {
            Blame::Invalid => Self { status: StatusCode::BAD_REQUEST, report },
            _ => Self::conflict(report),
        }
    }
}

impl From<Problem> for Report {
    fn from(problem: Problem) -> Self {
        problem.report
    }
}

/// The server's own folder has failed.
pub fn unusable(path: &std::path::Path, error: impl std::fmt::Display) -> Problem {
    let report = Report::failed(format!("cannot use `{}`: {error}", path.display()));
    Problem::of_server(report.help("check the free space and the rights of the server's `--data-dir`"))
}

/// The server's shared storage has failed. `weir_storage` words its remedies for `weir run`, so those are replaced.
pub fn unavailable(report: Report) -> Problem {
    let report = report.with_help(|help| match help.contains("`--state-dir`") || help.contains("the job again") {
        true => "check the server's `--storage`, and try again once that works".into(),
        false => help,
    });
    Problem { status: StatusCode::SERVICE_UNAVAILABLE, report }
}

/// The same, for an error of [`weir_storage::files`].
pub fn unavailable_at(path: &std::path::Path, error: &std::io::Error) -> Problem {
    let what = format!("cannot use `{}`", path.display());
    let plain = || Report::failed(format!("{what}: {error}")).help("check the free space and the rights there");
    unavailable(Report::inside(error, &what).unwrap_or_else(plain))
}

/// A report's text. The engine's remedies are worded for `weir run`.
pub fn shown(report: &Report) -> String {
    let translate = |help: String| match help.replace("`--state-dir`", "the server's `--data-dir`") {
        help if help.contains("`--fresh`") => {
            help + " (on a server, `--fresh` is to cancel the job and submit it again)"
        }
        help => help,
    };
    report.clone().with_help(translate).to_string()
}
