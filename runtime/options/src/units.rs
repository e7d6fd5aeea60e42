//! Durations and sizes, read and shown.

use std::time::Duration;

use weir_record::Result;

use crate::Node;

const MILLISECONDS: [(&str, i64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
const BYTES: [(&str, i64); 5] = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];
const DECIMAL_BYTES: [(&str, i64); 3] = [("GB", 1_000_000_000), ("MB", 1_000_000), ("KB", 1000)];

/// A number with a unit, as a whole count of the smallest unit.
fn measure(text: &str, units: &[(&str, i64)]) -> Option<i64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (_, scale) = units.iter().find(|(name, _)| *name == unit)?;
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    if whole.is_empty() && fraction.starts_with(['-', '+']) {
        return None;
    }
    let divisor = 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
    let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul((*scale).into())?;
    (scaled % divisor == 0).then_some(scaled / divisor)?.try_into().ok()
}

fn show(count: u64, units: &[(&str, i64); 5]) -> String {
    let (name, scale) =
        units.iter().find(|(_, scale)| count > 0 && count.is_multiple_of(*scale as u64)).unwrap_or(&units[4]);
    format!("{}{name}", count / *scale as u64)
}

/// A duration as a job file would give it.
pub fn show_duration(duration: Duration) -> String {
    show(duration.as_millis() as u64, &MILLISECONDS)
}

/// A size as a job file would give it.
pub fn show_size(bytes: u64) -> String {
    show(bytes, &BYTES)
}

/// A duration above zero, as a job file would give it.
pub fn parse_duration(text: &str) -> Option<Duration> {
    measure(text, &MILLISECONDS).filter(|&count| count > 0).map(|count| Duration::from_millis(count as u64))
}

/// A size above zero, as a job file would give it.
pub fn parse_size(text: &str) -> Option<u64> {
    measure(text, &BYTES).or_else(|| measure(text, &DECIMAL_BYTES)).filter(|&bytes| bytes > 0).map(|bytes| bytes as u64)
}

impl Node {
    /// The value as a duration in milliseconds, which may be zero or negative.
    ///
    /// # Errors
    /// This and the methods below report a missing or unknown unit, and a value out of range.
    pub fn milliseconds(&self) -> Result<i64> {
        let value = self.scalar().and_then(|text| measure(text, &MILLISECONDS));
        value.ok_or_else(|| self.expected("a duration", "`250ms`, `5s`, `1m`, `2h` or `1d`"))
    }

    /// The value as a duration above zero.
    pub fn duration(&self) -> Result<Duration> {
        match self.milliseconds()? {
            milliseconds @ 1.. => Ok(Duration::from_millis(milliseconds as u64)),
            _ => Err(self.expected("a duration above zero", "`5s`")),
        }
    }

    /// The value as a size in bytes, above zero.
    pub fn size(&self) -> Result<u64> {
        let value = self.scalar().and_then(parse_size);
        value.ok_or_else(|| self.expected("a size above zero", "`64KiB`, `256MiB` or `2GiB`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_are_exact_or_refused() {
        let milliseconds = |text| measure(text, &MILLISECONDS);
        assert_eq!(milliseconds("-8h"), Some(-28_800_000));
        assert_eq!(milliseconds("1.5 s"), Some(1500));
        for refused in ["5", "s", "0.5ms", "5M", "1e3s", ".-5s", "999999999999d"] {
            assert_eq!(milliseconds(refused), None, "{refused}");
        }
    }

    #[test]
    fn measures_show_in_their_largest_whole_unit() {
        assert_eq!(show_size(256 << 20), "256MiB");
        assert_eq!(show_duration(Duration::from_millis(1500)), "1500ms");
    }
}
