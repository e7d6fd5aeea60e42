//! The closing summary: a row for each step.

use weir_control::{Ending, Finished, StepSummary};
use weir_record::printable;

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// A rate to a few digits.
pub fn rounded(rate: f64) -> String {
    match rate {
        1e6.. => format!("{:.1}M", rate / 1e6),
        1e4.. => format!("{:.0}k", rate / 1e3),
        _ => format!("{rate:.0}"),
    }
}

pub fn records(count: u64) -> String {
    format!("{} record{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// What became of the records that are missing from a step's results.
fn remarks(step: &StepSummary) -> impl Iterator<Item = String> {
    let (name, tally) = (&step.name, step.tally);
    let set_aside =
        step.dead_letters.as_ref().map(|folder| format!("`{name}` set {} aside in {folder}", records(step.errors)));
    let late_ones = step.late_letters.clone().unwrap_or_else(|| format!("`{name}.late`"));
    let counted = [
        (tally.late, format!("came late, and went to {late_ones}")),
        (tally.partly_late, "missed some sliding windows, which had closed".into()),
        (tally.tombstones, "had no value, as tombstones, and were skipped".into()),
        (tally.between_windows, "fell between windows".into()),
        (tally.unfinished, "stayed in count windows that never filled".into()),
    ];
    let counted = counted
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(move |(count, fate)| format!("`{name}`: {} {fate}", records(count)));
    let seconds = (tally.like_seconds > 0 && tally.like_seconds == step.records_out).then(|| {
        format!("`{name}`: every event time is in early 1970; if these are epoch seconds, set `timestamp_unit: s` on the source")
    });
    let timers = (tally.unfired_timers > 0).then(|| {
        format!(
            "`{name}`: processing-time timers that had not fired when the input ended: {}",
            grouped(tally.unfired_timers)
        )
    });
    set_aside.into_iter().chain(counted).chain(timers).chain(seconds)
}

/// Rows in aligned columns. The first `texts` of those are flush left, and the others flush right.
pub fn table<const N: usize>(rows: &[[String; N]], texts: usize) -> Vec<String> {
    let rows = Vec::from_iter(rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))));
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[std::borrow::Cow<'_, str>; N]| {
        let cells = row.iter().zip(widths).enumerate().map(|(at, (cell, width))| {
            // `format!` panics at a width above 65,535.
            let padding = " ".repeat(width - cell.chars().count());
            if at < texts { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        Vec::from_iter(cells).join("  ").trim_end().into()
    };
    rows.iter().map(line).collect()
}

/// `one_off` has the options that were given, and that a run which is to resume should not have.
pub fn describe(job: &str, one_off: &[&str], Finished { ending, checkpoint, summary }: &Finished) -> String {
    let mut rows = vec![["step", "subtasks", "in", "out", "errors", "busy"].map(String::from)];
    rows.extend(summary.steps.iter().map(|step| {
        let counts = [step.parallelism as u64, step.records_in, step.records_out, step.errors];
        let [subtasks, records_in, records_out, errors] = counts.map(grouped);
        [step.name.clone(), subtasks, records_in, records_out, errors, format!("{:.2}s", step.busy_seconds)]
    }));
    let mut lines = table(&rows, 1);
    lines.extend(summary.steps.iter().flat_map(remarks).map(|line| printable(&line).into_owned()));
    let ended = if *ending == Ending::InputEnded { "finished" } else { "stopped before the end of its input" };
    let rate = rounded(summary.records as f64 / summary.seconds);
    lines.push(format!("{job} {ended}: {} read in {:.2}s, {rate}/s", records(summary.records), summary.seconds));
    if *ending == Ending::Abandoned {
        lines.push("it took no last checkpoint, since a `range` partitioner was still looking for its bounds".into());
    }
    let without = if one_off.is_empty() { String::new() } else { format!(" without {}", one_off.join(" or ")) };
    lines.extend(checkpoint.map(|number| format!("the same command{without} resumes from checkpoint {number}")));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_cells_of_any_width() {
        let long = "x".repeat(70_000);
        let lines = table(&[[long.clone(), "1".into()], ["é".into(), "22".into()]], 1);
        assert_eq!(lines, [format!("{long}   1"), format!("é{}  22", " ".repeat(69_999))]);
    }
}
