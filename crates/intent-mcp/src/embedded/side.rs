//! Which side of a match an intent is on, and how well two sides fit.

use std::sync::LazyLock;

use regex::Regex;

use crate::intent::Stance;

/// The phrases of each side. The order is that in which they are tried.
static CUES: LazyLock<Vec<(Side, Regex)>> = LazyLock::new(|| {
    let kinds = [
        (Side::Declines, "declines"),
        (Side::Known(Stance::Both), "both"),
        (Side::Known(Stance::Offers), "offers"),
        (Side::Known(Stance::Seeks), "seeks"),
    ];
    kinds.into_iter().filter_map(|(side, kind)| Some((side, cues_of(kind)?))).collect()
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Known(Stance),
    Unknown,
    /// It says only that the person does not want something, and so matches nobody.
    Declines,
}

/// How two intents' sides relate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    /// One seeks, and the other offers.
    Complementary,
    /// Each wants a peer.
    Peers,
    /// Only one of them wants a peer.
    Uneven,
    /// Both seek, or both offer.
    SameSide,
    Unknown,
}

impl Side {
    /// Returns the `stance` that was stored, or else what the words of `payload` show.
    pub(super) fn of(stance: Option<&str>, payload: &str) -> Self {
        match stance.and_then(|stance| stance.parse().ok()) {
            Some(stance) => Self::Known(stance),
            None => Self::read(payload),
        }
    }

    fn read(text: &str) -> Self {
        let lower = text.to_lowercase().replace('’', "'").replace(" but ", ",");
        let clauses = lower.split(|c| ".,;:!?¿()\n。、，！？；".contains(c));
        let sides: Vec<_> = clauses.filter_map(Self::of_clause).collect();
        let has = |stance| sides.contains(&Self::Known(stance));
        match (has(Stance::Seeks), has(Stance::Offers)) {
            _ if has(Stance::Both) => Self::Known(Stance::Both),
            (true, false) => Self::Known(Stance::Seeks),
            (false, true) => Self::Known(Stance::Offers),
            // "Not interested in theory. Who teaches by doing?" still wants something.
            (false, false) if !sides.is_empty() && !text.contains(['?', '？']) => Self::Declines,
            _ => Self::Unknown,
        }
    }

    /// Between seeking and offering the earlier phrase decides, as in "need someone happy to teach".
    fn of_clause(clause: &str) -> Option<Self> {
        let clause = clause.split_whitespace().collect::<Vec<_>>().join(" ");
        let found = CUES.iter().filter_map(|(side, cues)| {
            let start = cues.find(&clause)?.start();
            let is_decisive = matches!(side, Self::Declines | Self::Known(Stance::Both));
            Some((if is_decisive { 0 } else { start + 1 }, *side))
        });
        found.min_by_key(|(place, _)| *place).map(|(_, side)| side)
    }

    pub(super) fn stance(self) -> Option<Stance> {
        match self {
            Self::Known(stance) => Some(stance),
            Self::Unknown | Self::Declines => None,
        }
    }

    /// Returns `None` if the two must not be matched.
    pub(super) fn relation_to(self, other: Self) -> Option<Relation> {
        use Stance::Both;
        Some(match (self, other) {
            (Self::Declines, _) | (_, Self::Declines) => return None,
            (Self::Unknown, _) | (_, Self::Unknown) => Relation::Unknown,
            (Self::Known(Both), Self::Known(Both)) => Relation::Peers,
            (Self::Known(Both), _) | (_, Self::Known(Both)) => Relation::Uneven,
            _ if self == other => Relation::SameSide,
            _ => Relation::Complementary,
        })
    }
}

fn cues_of(kind: &str) -> Option<Regex> {
    let lines = include_str!("cues.txt").lines().filter_map(|line| line.strip_prefix(kind));
    let patterns = lines.map(str::trim).map(|line| {
        let has_spaces = line.starts_with(|first| first < '\u{3000}');
        if has_spaces { format!("(?:^| )(?:{line})(?: |$)") } else { line.to_owned() }
    });
    Regex::new(&patterns.collect::<Vec<_>>().join("|")).ok()
}

#[cfg(test)]
mod tests {
    use super::{Side::*, Stance::*, *};

    #[test]
    fn a_side_is_read_only_where_the_words_leave_no_doubt() {
        for (text, side) in [
            ("Seeking a Rust mentor", Known(Seeks)),
            ("Need someone happy to teach Rust", Known(Seeks)),
            ("Rust mentor wanted!", Known(Seeks)),
            ("Suche eine Mentorin", Known(Seeks)),
            ("ピアノの先生を探しています", Known(Seeks)),
            ("Happy to mentor anyone who needs it", Known(Offers)),
            ("Looking for new students for my piano lessons", Known(Offers)),
            ("I’m not looking for a mentor but I can teach Rust", Known(Offers)),
            ("Looking for a running partner", Known(Both)),
            ("Need someone to play chess with", Known(Both)),
            ("Not interested in mentoring Rust", Declines),
            ("Ya no necesito cajas", Declines),
            ("Not interested in theory. Who teaches by doing?", Unknown),
            ("My laptop no longer boots", Unknown),
            ("Offering German, need Spanish", Unknown),
            ("Needlework circle", Unknown),
        ] {
            assert_eq!(Side::of(None, text), side, "{text}");
        }
        assert_eq!(Side::of(Some("offers"), "Seeking a drummer"), Known(Offers));
    }
}
