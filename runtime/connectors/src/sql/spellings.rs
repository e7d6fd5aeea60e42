//! Reads the texts that a database would take for something else than they say.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;

/// An ISO 8601 date, perhaps with a time and an offset, in UTC. A zone's name alone does not give the offset.
pub fn utc_time(text: &str) -> Option<DateTime> {
    let pieces = Pieces::parse(text).ok().filter(|it| it.offset().is_some() || it.time_zone_annotation().is_none())?;
    let offset = SignedDuration::from_secs(pieces.to_numeric_offset().map_or(0, |offset| offset.seconds().into()));
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    time.checked_sub(offset).ok().filter(|time| time.year() >= 1)
}

/// The nanoseconds after the last whole second of `12:00`, `12:00:00.5` or, as MySQL also has, `-100:00:00`.
pub fn clock_fraction(text: &[u8]) -> Option<i64> {
    let text = str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts =
        whole.trim_start_matches('-').split(':').try_fold(0, |count, part| is_digits(part).then_some(count + 1));
    let nanos = fraction.bytes().chain([b'0'; 9]).take(9).fold(0, |n, digit| 10 * n + i64::from(digit & 15));
    matches!((parts?, fraction.is_empty() || is_digits(fraction), fraction), (2, _, "") | (3, true, _)).then_some(nanos)
}

/// Whether MySQL would read a text as a position in this `enum('a','b')`, or as the bits of such a `set`.
pub fn is_position(text: &[u8], declared: &str) -> bool {
    let Ok(text) = str::from_utf8(text) else { return false };
    let digits = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '+' | '-' | '\0'));
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    // A quote within a member is doubled, so no member's inside looks like this.
    let is_member = || {
        declared
            .split(['(', ',', ')'])
            .any(|it| it.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')) == Some(text))
    };
    is_number && !is_member()
}
