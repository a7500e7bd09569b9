//! Which side of a match an intent is on, and how well two sides fit.

use std::sync::LazyLock;

use regex::Regex;

use crate::intent::Stance;

static IGNORED: LazyLock<Option<Regex>> = LazyLock::new(|| cues_of("ignored"));
/// The phrases of each side. Of two that start at the same word, the one that is first here counts.
static CUES: LazyLock<Vec<(Side, Regex)>> = LazyLock::new(|| {
    let kinds = [
        (Side::Declines, "declines"),
        (Side::Known(Stance::Both), "both"),
        (Side::Known(Stance::Offers), "offers"),
        (Side::Known(Stance::Seeks), "seeks"),
        (Side::Unknown, "negation"),
    ];
    kinds.into_iter().filter_map(|(side, kind)| Some((side, cues_of(kind)?))).collect()
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Known(Stance),
    Unknown,
    /// Part of it declines something, and the rest is unclear.
    Doubtful,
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
    /// One of them may be declining.
    Doubtful,
    Unknown,
}

impl Side {
    /// Returns the `stance` that was stored, or else what the words of `payload` show. A text that
    /// only declines has no stance, whatever was stored.
    pub(super) fn of(stance: Option<&str>, payload: &str) -> Self {
        match (Self::read(payload), stance.and_then(|stance| stance.parse().ok())) {
            (side @ Self::Declines, _) | (side, None) => side,
            (_, Some(stance)) => Self::Known(stance),
        }
    }

    fn read(text: &str) -> Self {
        let lower = text.to_lowercase().replace('’', "'").replace(" but ", ",");
        let clauses = lower.split(|c| ".,;:!?¿()\n。、，！？；".contains(c));
        let clauses = clauses.filter(|clause| clause.contains(char::is_alphanumeric));
        let sides: Vec<_> = clauses.map(Self::of_clause).collect();
        let has = |stance| sides.contains(&Self::Known(stance));
        match (has(Stance::Seeks), has(Stance::Offers)) {
            _ if has(Stance::Both) => Self::Known(Stance::Both),
            (true, false) => Self::Known(Stance::Seeks),
            (false, true) => Self::Known(Stance::Offers),
            (false, false) if sides.contains(&Self::Declines) => {
                if sides.contains(&Self::Unknown) {
                    Self::Doubtful
                } else {
                    Self::Declines
                }
            }
            _ => Self::Unknown,
        }
    }

    /// The earliest phrase decides, as in "need someone happy to teach", but a wish for a peer
    /// often comes after the seeking.
    fn of_clause(clause: &str) -> Self {
        let mut clause = clause.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some(ignored) = &*IGNORED {
            clause = ignored.replace_all(&clause, " - ").into_owned();
        }
        let found =
            CUES.iter().filter_map(|(side, cues)| Some((cues.find(&clause)?.start(), *side)));
        let found: Vec<_> = found.collect();
        let peers = Self::Known(Stance::Both);
        match found.iter().min_by_key(|(start, _)| *start) {
            Some((_, Self::Known(_))) if found.iter().any(|(_, side)| *side == peers) => peers,
            Some((_, side)) => *side,
            None => Self::Unknown,
        }
    }

    pub(super) fn stance(self) -> Option<Stance> {
        match self {
            Self::Known(stance) => Some(stance),
            Self::Unknown | Self::Doubtful | Self::Declines => None,
        }
    }

    /// Returns `None` if the two must not be matched.
    pub(super) fn relation_to(self, other: Self) -> Option<Relation> {
        use Stance::Both;
        Some(match (self, other) {
            (Self::Declines, _) | (_, Self::Declines) => return None,
            (Self::Doubtful, _) | (_, Self::Doubtful) => Relation::Doubtful,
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
    fn a_side_is_read_from_everyday_phrases() {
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
            ("Not willing to mentor Rust", Declines),
            ("I do not offer Rust mentoring", Declines),
            ("No longer need GPUs.", Declines),
            ("Thanks, not interested in mentoring", Doubtful),
            ("Anyone willing to mentor me in Rust?", Known(Seeks)),
            ("Is anyone selling a bike?", Known(Seeks)),
            ("Need a Rust mentor, I can pay", Known(Seeks)),
            ("Seeking a Rust mentor, available on weekends", Known(Seeks)),
            ("Need someone to help me with Rust", Known(Seeks)),
            ("My partner and I need a babysitter", Known(Seeks)),
            ("Need a work laptop", Known(Seeks)),
            ("Need student accommodation", Known(Seeks)),
            ("Giving away a sofa I no longer need", Known(Offers)),
            ("Sofa no longer needed, free to a good home", Known(Offers)),
            ("Selling my guitar because I don't need it anymore", Known(Offers)),
            ("もうすぐ引っ越すので不要なソファをお譲りします", Known(Offers)),
            ("Looking for a Rust developer job", Known(Offers)),
            ("Looking for a running mate in Berlin", Known(Both)),
            ("Looking for other parents in Berlin", Known(Both)),
            ("I'm not able to fix my bike", Unknown),
            ("Need a Rust mentor? Ask me", Unknown),
            ("My laptop no longer boots", Unknown),
            ("Offering German, need Spanish", Unknown),
            ("Needlework circle", Unknown),
        ] {
            assert_eq!(Side::of(None, text), side, "{text}");
        }
        assert_eq!(Side::of(Some("offers"), "Seeking a drummer"), Known(Offers));
        assert_eq!(Side::of(Some("offers"), "Not interested in mentoring"), Declines);
    }
}
