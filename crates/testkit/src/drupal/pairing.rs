//! Which new time of a day belongs to which occurrence, by the rules of the module's `DayPairing`.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::Value;

/// A start and an end in wall-clock time.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) start: DateTime,
    end: DateTime,
}

/// An occurrence before the change.
pub(super) struct Old {
    pub(super) slot: Slot,
    pub(super) scheduled: bool,
    pub(super) cancelled: bool,
    /// Whether the new schedule has it too.
    pub(super) kept: bool,
}

/// For each occurrence that may have a new time, the place of that time. `None` is unclear.
pub(super) type Targets = BTreeMap<usize, Option<usize>>;
type Slots = BTreeMap<usize, Slot>;

impl Slot {
    pub(super) fn new(span: &Value, schedule: &Value) -> Self {
        let zone = TimeZone::get(schedule["timezone"].as_str().unwrap()).unwrap();
        let read =
            |key: &str| zone.to_datetime(span[key].as_str().unwrap().parse::<Timestamp>().unwrap());
        Self { start: read("start"), end: read("end") }
    }

    pub(super) fn shares_day(self, other: Self) -> bool {
        self.start.date() == other.start.date()
    }

    fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    fn nearest(self, others: &Slots) -> Option<usize> {
        let distance =
            |other: &Self| (!self.overlaps(*other), self.start.duration_since(other.start).abs());
        let of_day = || others.iter().filter(|(_, other)| self.shares_day(**other));
        let least = of_day().map(|(_, other)| distance(other)).min()?;
        let mut best = of_day().filter(|(_, other)| distance(other) == least);
        best.next().filter(|_| best.next().is_none()).map(|(place, _)| *place)
    }
}

pub(super) fn targets(old: &[Old], new: &[Slot]) -> Targets {
    let changed = |wanted: &dyn Fn(&Old) -> bool| -> Slots {
        let all = old.iter().enumerate().filter(|(_, one)| !one.kept && wanted(one));
        all.map(|(id, one)| (id, one.slot)).collect()
    };
    let mut left: Slots = new.iter().copied().enumerate().collect();
    let pairs = pair(changed(&|one| one.scheduled), &mut left);
    let mut targets: Targets = pairs
        .iter()
        .map(|(&id, to)| (id, to.filter(|&to| is_clear(id, new[to], old, new, &pairs))))
        .collect();

    let claimants = changed(&|one| {
        let mut of_day = old.iter().filter(|other| other.slot.shares_day(one.slot));
        let is_new_day = of_day.all(|other| !other.scheduled && !other.kept);
        !one.scheduled && (is_new_day || left.values().any(|slot| slot.overlaps(one.slot)))
    });
    let claims = pair(claimants, &mut left).into_iter();
    targets.extend(claims.map(|(id, to)| (id, to.filter(|_| old[id].cancelled))));
    targets
}

/// Pairs slots that are each other's best match, and takes them out of `new`.
fn pair(mut old: Slots, new: &mut Slots) -> Targets {
    let mut pairs = Targets::new();
    while let Some((id, to)) = old.iter().find_map(|(&id, slot)| {
        slot.nearest(new).filter(|to| new[to].nearest(&old) == Some(id)).map(|to| (id, to))
    }) {
        old.remove(&id);
        new.remove(&to);
        pairs.insert(id, Some(to));
    }
    old.retain(|_, slot| new.values().any(|other| slot.shares_day(*other)));
    pairs.extend(old.into_keys().map(|id| (id, None)));
    pairs
}

fn is_clear(id: usize, to: Slot, old: &[Old], new: &[Slot], pairs: &Targets) -> bool {
    let from = old[id].slot;
    let overlaps = from.overlaps(to);
    let mut others = old.iter().enumerate().filter(|(other_id, other)| {
        *other_id != id && other.scheduled && other.slot.shares_day(from)
    });
    others.all(|(other_id, other)| {
        let paired = pairs.get(&other_id).copied().flatten().map(|place| new[place]);
        let other_to = if other.kept { Some(other.slot) } else { paired };
        let may_be_for_other = old[id].cancelled
            && !other.cancelled
            && (other_to.is_none() || (other.kept && !overlaps));
        let keeps_order = other_to
            .is_none_or(|other_to| (from.start < other.slot.start) == (to.start < other_to.start));
        !may_be_for_other && (overlaps || keeps_order)
    })
}
