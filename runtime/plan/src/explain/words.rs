//! The parts of a plan in words, as near as may be to how a job file writes them.

use std::time::Duration;

use weir_options::show_duration;
use weir_record::{FieldPath, Schema, Type};

use crate::{Aggregate, Domain, Extreme, Fold, Gap, Ttl, Window, Windowed};

pub(super) fn fold_argument(fold: &Fold, input: &Schema) -> String {
    let call = |aggregate: &Aggregate| {
        let name = match aggregate {
            Aggregate::Count(_) => "count",
            Aggregate::Sum(_) => "sum",
            Aggregate::Extreme(Extreme::Min, _) => "min",
            Aggregate::Extreme(Extreme::Max, _) => "max",
            Aggregate::Average(_) => "avg",
        };
        format!("{name}({})", aggregate.field().map(|field| field_name(input, field)).unwrap_or_default())
    };
    match fold {
        Fold::Reduce(function) => function.name.clone(),
        Fold::Sum(field) | Fold::Extreme(_, field) | Fold::ExtremeBy(_, field) => field_name(input, field),
        Fold::Aggregate(all) => join(all.iter().map(call)),
    }
}

/// `gap_function` names the function that makes a session's gap, if one does.
pub(super) fn window(windowed: &Windowed, input: &Schema, gap_function: Option<&str>) -> String {
    let mut parts = vec![match windowed.window {
        Window::Count { size, slide } if size == slide => return format!("count {size}"),
        Window::Count { size, slide } => return format!("count {size}, slide {slide}"),
        Window::Sliding { size, slide, .. } if size == slide => format!("tumbling {}", duration(size)),
        Window::Sliding { size, slide, .. } => format!("sliding {}, slide {}", duration(size), duration(slide)),
        Window::Session(Gap::Fixed(gap)) => format!("session {}", duration(gap)),
        Window::Session(Gap::Field([ref field, _])) => {
            format!("session, gap from {}", gap_function.map_or_else(|| field_name(input, field), String::from))
        }
    }];
    if let Window::Sliding { offset, .. } = windowed.window
        && offset != 0
    {
        parts.push(format!("offset {}", duration(offset)));
    }
    parts.push(by(windowed.domain).into());
    if windowed.allowed_lateness > 0 {
        parts.push(format!("allowed lateness {}", duration(windowed.allowed_lateness)));
    }
    parts.join(", ")
}

pub(super) fn ttl(ttl: Option<Ttl>) -> String {
    ttl.map(|ttl| format!("{}, {}", duration(ttl.duration), by(ttl.domain))).unwrap_or_default()
}

fn by(domain: Domain) -> &'static str {
    match domain {
        Domain::Event => "by event time",
        Domain::Processing => "by the clock",
    }
}

pub(super) fn duration(milliseconds: i64) -> String {
    let length = show_duration(Duration::from_millis(milliseconds.unsigned_abs()));
    if milliseconds < 0 { format!("-{length}") } else { length }
}

/// A field's whole path, such as `address.city`.
pub(super) fn field_name(mut schema: &Schema, path: &FieldPath) -> String {
    let names = path.0.iter().map(|&at| {
        let field = &schema.fields[at];
        if let Type::Struct(inner) = &field.ty {
            schema = inner;
        }
        field.name.as_str()
    });
    names.collect::<Vec<_>>().join(".")
}

pub(super) fn field_names(schema: &Schema, paths: &[FieldPath]) -> String {
    join(paths.iter().map(|path| field_name(schema, path)))
}

pub(super) fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
