//! Timestamps from text and back.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};
use weir_options::Table;
use weir_record::{Report, Result};

use super::number::Digits;
use crate::fault::Misfit;

/// In milliseconds.
pub(crate) const DAY: i64 = 86_400_000;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
static ISO: DateTimeParser = DateTimeParser::new();

/// Each unit, with the power of ten that turns it into milliseconds.
const UNITS: [(&str, i8); 8] = [
    ("s", 3),
    ("ms", 0),
    ("us", -3),
    ("ns", -6),
    ("seconds", 3),
    ("milliseconds", 0),
    ("microseconds", -3),
    ("nanoseconds", -6),
];

/// Spellings of a date besides ISO 8601. Text that two of them read differently is ambiguous.
const DATES: [&str; 16] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%a, %d %b %Y",
];
const TIMES: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// A source's `timestamp_unit`, `timestamp_format` and `time_zone`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TimeOptions {
    unit: Option<i8>,
    format: Option<String>,
    zone: Option<String>,
}

impl TimeOptions {
    pub fn parse(table: &Table<'_>) -> Result<Self> {
        let format = table.optional("timestamp_format", |node| {
            let format = node.text()?;
            let example = EPOCH.to_zoned(TimeZone::UTC).and_then(|time| jiff::fmt::strtime::format(format, &time));
            let fits = format.contains('%') && example.is_ok();
            fits.then(|| format.to_owned()).ok_or_else(|| node.expected("a strftime pattern", "\"%d/%m/%Y %H:%M:%S\""))
        })?;
        let zone = table.optional("time_zone", |node| {
            let known = node.scalar().filter(|name| time_zone(name).is_some());
            known.map(str::to_owned).ok_or_else(|| node.expected("a time zone", "`Europe/Berlin` or \"+05:30\""))
        })?;
        Ok(Self { unit: table.optional("timestamp_unit", |node| node.choice("unit", &UNITS))?, format, zone })
    }

    /// Whether numbers are read as milliseconds only because nothing says otherwise.
    pub fn assumes_unit(&self) -> bool {
        self.unit.is_none() && self.format.is_none()
    }

    pub fn clock(&self) -> Result<Clock> {
        let missing =
            |name| Report::failed(format!("this machine lacks the time zone `{name}`")).help("install tzdata");
        let zone = self.zone.as_ref().map(|name| time_zone(name).ok_or_else(|| missing(name))).transpose()?;
        Ok(Clock { power: self.unit.unwrap_or(0), format: self.format.clone(), zone })
    }
}

fn time_zone(name: &str) -> Option<TimeZone> {
    offset(name).map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok())
}

fn offset(text: &str) -> Option<Offset> {
    if ["Z", "UTC", "GMT"].iter().any(|name| text.eq_ignore_ascii_case(name)) {
        return Some(Offset::UTC);
    }
    ["%:z", "%z", "%:::z"].iter().find_map(|format| BrokenDownTime::parse(format, text).ok()?.offset())
}

/// Reads one input's timestamps.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    power: i8,
    format: Option<String>,
    zone: Option<TimeZone>,
}

impl Clock {
    pub fn counts_milliseconds(&self) -> bool {
        self.power == 0 && self.format.is_none()
    }

    /// Milliseconds since 1970. With `exact`, the text has a time of day, and no digit that would be dropped.
    pub fn parse(&self, text: &str, exact: bool) -> Result<i64, Misfit> {
        let (time, offset) = match &self.format {
            Some(format) => formatted(format, text).ok_or(Misfit::Wrong)?,
            None if exact => iso(text).filter(|_| text.contains(':')).ok_or(Misfit::Wrong)?,
            None => match Digits::of(text) {
                Some(number) => return Ok(number.scaled(self.power.into())?.0),
                None => iso(text).map_or_else(|| spelled(text), Ok)?,
            },
        };
        if exact && time.subsec_nanosecond() % 1_000_000 != 0 {
            return Err(Misfit::Lossy);
        }
        let local = |zone: &TimeZone| match zone.to_ambiguous_timestamp(time).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
        };
        let offset = offset.or_else(|| self.zone.as_ref().map(local)).unwrap_or(Offset::UTC);
        let since = time.duration_since(EPOCH);
        let milliseconds = since.subsec_nanos().div_euclid(1_000_000);
        Ok((since.as_secs() - i64::from(offset.seconds())) * 1000 + i64::from(milliseconds))
    }
}

/// A reading of a wall clock, with its offset if the text gave one.
type Reading = (DateTime, Option<Offset>);

fn iso(text: &str) -> Option<Reading> {
    let pieces = ISO.parse_pieces(text).ok()?;
    let offset = pieces.to_numeric_offset();
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    (offset.is_some() || pieces.time_zone_annotation().is_none()).then_some((time, offset))
}

fn formatted(format: &str, text: &str) -> Option<Reading> {
    let parsed = BrokenDownTime::parse(format, text).ok()?;
    if parsed.timestamp().is_some() || parsed.iana_time_zone().is_some() {
        let instant = parsed.timestamp().or_else(|| Some(parsed.to_zoned().ok()?.timestamp()))?;
        return Some((Offset::UTC.to_datetime(instant), Some(Offset::UTC)));
    }
    // `%Y` takes the `24` of `31/01/24` for the year 24.
    Some((parsed.to_datetime().ok().filter(|time| time.year() >= 100)?, parsed.offset()))
}

fn spelled(text: &str) -> Result<Reading, Misfit> {
    let mut readings = DATES.iter().filter_map(|format| {
        let (parsed, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        with_time(parsed.to_date().ok().filter(|date| date.year() >= 1000)?, text.get(length..)?)
    });
    let reading = readings.next().ok_or(Misfit::Wrong)?;
    if readings.all(|other| other == reading) { Ok(reading) } else { Err(Misfit::AmbiguousDate) }
}

fn with_time(date: Date, rest: &str) -> Option<Reading> {
    if rest.is_empty() {
        return Some((date.to_datetime(Time::midnight()), None));
    }
    let rest = rest.strip_prefix([' ', ',', 'T'])?.trim_start().replace('\u{202f}', " ");
    let (parsed, length) = TIMES.iter().find_map(|format| BrokenDownTime::parse_prefix(format, &rest).ok())?;
    let offset = match rest.get(length..)?.trim_start() {
        "" => None,
        zone => Some(offset(zone)?),
    };
    Some((date.to_datetime(parsed.to_time().ok()?), offset))
}

/// Writes RFC 3339 in UTC between `quote`s. A time outside its years 0 to 9999 is written as its milliseconds.
pub(crate) fn write(milliseconds: i64, quote: &[u8], out: &mut Vec<u8>) {
    let time = EPOCH.checked_add(SignedDuration::from_millis(milliseconds));
    let Some(time) = time.ok().filter(|time| time.year() >= 0) else {
        return super::digits::write(milliseconds, out);
    };
    let mut text = *b"0000-00-00T00:00:00.000";
    let (year, fraction) = (time.year(), time.millisecond());
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i16::from);
    let pairs = [year / 100, year % 100, month, day, hour, minute, second, fraction / 10];
    for (at, pair) in [0, 2, 5, 8, 11, 14, 17, 20].into_iter().zip(pairs) {
        text[at] += (pair / 10) as u8;
        text[at + 1] += (pair % 10) as u8;
    }
    text[22] += (fraction % 10) as u8;
    out.extend_from_slice(quote);
    out.extend_from_slice(if fraction == 0 { &text[..19] } else { &text });
    out.push(b'Z');
    out.extend_from_slice(quote);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(clock: &Clock, text: &str) -> Result<String, Misfit> {
        let mut out = Vec::new();
        write(clock.parse(text, false)?, b"", &mut out);
        Ok(String::from_utf8(out).unwrap())
    }

    #[test]
    fn every_certain_spelling_gives_the_same_time() {
        for text in [
            "2024-01-31T21:30:00Z",
            "2024-01-31 21:30",
            "2024-01-31T23:30:00.000+02:00",
            "2024-01-31 21:30:00 UTC",
            "2024-01-31 22:30:00 +0100",
            "2024/1/31 21:30",
            "31.01.2024 21:30:00",
            "31/01/2024 21:30",
            "1/31/2024 9:30 PM",
            "31-Jan-2024 21:30",
            "January 31, 2024, 9:30:00 pm",
            "Wed, 31 Jan 2024 21:30:00 GMT",
            "1706736600000",
            "1.7067366E+12",
        ] {
            assert_eq!(shown(&Clock::default(), text).as_deref(), Ok("2024-01-31T21:30:00Z"), "{text}");
        }
    }

    #[test]
    fn an_uncertain_date_is_not_guessed() {
        assert_eq!(shown(&Clock::default(), "01/02/2024"), Err(Misfit::AmbiguousDate));
        for text in ["31/01/24", "2024-02-30", "2024-01-31 21:30 EST", "31/01/20245"] {
            assert_eq!(shown(&Clock::default(), text), Err(Misfit::Wrong), "{text}");
        }
    }

    #[test]
    fn unit_format_and_zone_apply() {
        let seconds = Clock { power: 3, ..Clock::default() };
        assert_eq!(seconds.parse("1700000000.123", false), Ok(1_700_000_000_123));
        let berlin = Clock { power: 0, format: Some("%d/%m/%Y %H:%M".into()), zone: time_zone("Europe/Berlin") };
        assert_eq!(shown(&berlin, "01/07/2024 12:00").unwrap(), "2024-07-01T10:00:00Z");
        assert_eq!(shown(&berlin, "27/10/2024 02:30").unwrap(), "2024-10-27T00:30:00Z");
    }

    #[test]
    fn every_timestamp_reads_back_as_it_was_written() {
        let mut random = fastrand::Rng::with_seed(3);
        let edges = [i64::MIN, i64::MAX, -1, 0, 253_402_300_799_999, 253_402_300_800_000, -62_167_219_200_001];
        for time in edges.into_iter().chain((0..5000).map(|_| random.i64(..) >> random.u32(10..30))) {
            let text = shown(&Clock::default(), &time.to_string()).unwrap();
            assert_eq!(Clock::default().parse(&text, false), Ok(time), "{text}");
        }
    }
}
