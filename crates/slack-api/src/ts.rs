//! Slack's message timestamps.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use store::Timestamp;

/// A message's id within its channel, which is also its time by Slack's clock, in microseconds.
/// Arithmetic saturates, and stops at zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ts(i64);

store::text_column!(Ts);

impl Ts {
    /// Converts a time by our clock, without allowing for any difference from Slack's.
    pub fn approximate(time: Timestamp) -> Self {
        Self::default() + time.duration_since(Timestamp::UNIX_EPOCH)
    }

    /// Returns a bound that is later than any message when our clock shows `now`, even if Slack's
    /// clock is well ahead.
    ///
    /// Every history request sends a `latest`, since `oldest` alone may page from the oldest message on.
    pub fn upper_bound(now: Timestamp) -> Self {
        Self::approximate(now + Duration::from_hours(24))
    }

    /// Returns the smallest later timestamp.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// Returns the whole seconds since `earlier`, or zero if that is later.
    pub fn seconds_since(self, earlier: Self) -> i64 {
        (self.0 - earlier.0).max(0) / 1_000_000
    }
}

impl Add<Duration> for Ts {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(saturating_micros(duration)))
    }
}

impl Sub<Duration> for Ts {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(saturating_micros(duration)).max(0))
    }
}

fn saturating_micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl FromStr for Ts {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (seconds, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        // A timestamp that has been through a float has lost its last zeros.
        let digits = format!("{seconds}{fraction:0<6}");
        let is_plain = !seconds.is_empty()
            && fraction.len() <= 6
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits
            .parse()
            .ok()
            .filter(|_| is_plain)
            .map(Self)
            .ok_or("a Slack timestamp, such as `1503435956.000247`")
    }
}

impl fmt::Display for Ts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{:06}", self.0 / 1_000_000, self.0 % 1_000_000)
    }
}

impl TryFrom<String> for Ts {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Ts> for String {
    fn from(ts: Ts) -> Self {
        ts.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::Ts;

    #[test]
    fn a_timestamp_keeps_every_digit_and_orders_as_a_number() {
        let read = |text: &str| text.parse::<Ts>().ok();
        assert_eq!(read("1503435956.000247").unwrap().to_string(), "1503435956.000247");
        assert_eq!(read(" 1503435956.0002").unwrap().to_string(), "1503435956.000200");
        assert!(read("999999999.999999") < read("1000000000.000000"));
        for bad in ["", ".5", "-1.0", "1.1234567", "1e9", "99999999999999999999.0", "１.0"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
