//! Points in time, as they are stored.

use std::{
    fmt,
    ops::{Add, Sub},
    time::Duration,
};

use serde::{Deserialize, Serialize};

/// A point in time, to the millisecond. Arithmetic saturates.
///
/// In a column and in stored JSON it is the milliseconds since the Unix epoch. It is displayed as
/// RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const UNIX_EPOCH: Self = Self(0);

    pub fn now() -> Self {
        jiff::Timestamp::now().into()
    }

    pub const fn from_millis(since_epoch: i64) -> Self {
        Self(since_epoch)
    }

    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// The time from `earlier` to this one, or zero if `earlier` is later.
    pub fn duration_since(self, earlier: Self) -> Duration {
        u64::try_from(self.0.saturating_sub(earlier.0))
            .map_or(Duration::ZERO, Duration::from_millis)
    }

    /// The same time for calendar work, clamped to the years that jiff supports.
    pub fn to_jiff(self) -> jiff::Timestamp {
        let nearest = if self.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(nearest)
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_jiff().fmt(formatter)
    }
}

/// A duration in whole milliseconds, as it is stored.
fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates() {
        let start = Timestamp::from_millis(1000);
        assert_eq!((start + Duration::from_secs(2)).duration_since(start), Duration::from_secs(2));
        assert_eq!((start - Duration::from_secs(2)).duration_since(start), Duration::ZERO);
        assert_eq!((start + Duration::MAX).to_jiff(), jiff::Timestamp::MAX);
        assert_eq!((start - Duration::MAX).to_jiff(), jiff::Timestamp::MIN);
    }

    #[test]
    fn it_is_stored_as_milliseconds_and_shown_as_a_date() {
        let time = Timestamp::from_millis(1500);
        assert_eq!(serde_json::to_string(&time).unwrap(), "1500");
        assert_eq!(time.to_string(), "1970-01-01T00:00:01.5Z");
    }
}
