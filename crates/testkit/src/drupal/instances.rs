//! The occurrences of a series, and what staff and visitors attach to them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Site,
    content::Entity,
    events::occurrences,
    pairing::{self, Old, Slot},
};

#[derive(Clone, Default)]
pub(super) struct Instance {
    span: Value,
    registrations: u64,
    edited: bool,
    cancelled: bool,
}

/// What can be done to one occurrence on the site itself.
#[derive(Clone, Copy, Debug)]
pub enum Act {
    Register,
    Edit,
    Archive,
    Delete,
}

/// The instances after a change of schedule, and the fate of each one that holds something.
pub(super) struct Outcome {
    pub(super) instances: Vec<Instance>,
    pub(super) affected: Vec<Value>,
}

/// An occurrence, and the date of the schedule that it stands for.
struct Present {
    instance: Instance,
    scheduled: Option<Value>,
    exists: bool,
}

impl Site {
    /// Acts on the occurrence at `place`, from 0, of those that have not been deleted.
    pub fn act_on(&mut self, series: &str, place: usize, act: Act) {
        let series = self.entities.iter_mut().find(|entity| entity.uuid == series).unwrap();
        let instance = &mut series.instances[place];
        match act {
            Act::Register => instance.registrations += 1,
            Act::Edit => instance.edited = true,
            Act::Archive => instance.cancelled = true,
            Act::Delete => drop(series.instances.remove(place)),
        }
    }

    /// Each as `[start in UTC, registrations, edited, published]`.
    pub fn instances(&self, series: &str) -> Value {
        let series = self.find(series).unwrap();
        let row = |instance: &Instance| {
            let start = start(&instance.span).strftime("%FT%T").to_string();
            let is_public = series.live.published && !instance.cancelled;
            json!([start, instance.registrations, instance.edited, is_public])
        };
        series.instances.iter().map(row).collect()
    }
}

impl Entity {
    pub(super) fn rescheduled(&self, schedule: &Value) -> Outcome {
        let (present, new) = (self.present(), occurrences(schedule).unwrap_or_default());
        let mut added = new.clone();
        added.retain(|span| !present.iter().any(|one| one.is_at(span)));
        let old: Vec<_> = present
            .iter()
            .map(|one| Old {
                slot: Slot::new(
                    one.scheduled.as_ref().unwrap_or(&one.instance.span),
                    &self.live.schedule,
                ),
                scheduled: one.scheduled.is_some(),
                cancelled: one.instance.cancelled,
                kept: new.iter().any(|span| one.is_at(span)),
            })
            .collect();
        let scheduled: Vec<_> = (0..old.len()).filter(|&id| old[id].scheduled).collect();
        let targets = match *scheduled {
            [only] if new.len() == 1 && added.len() == 1 && !old[only].cancelled => {
                [(only, Some(0))].into()
            }
            _ => {
                let slots: Vec<_> = added.iter().map(|span| Slot::new(span, schedule)).collect();
                pairing::targets(&old, &slots)
            }
        };

        let mut outcome = Outcome { instances: Vec::new(), affected: Vec::new() };
        for (id, Present { instance, exists, .. }) in present.into_iter().enumerate() {
            let (fate, span) = match targets.get(&id) {
                Some(Some(_)) if instance.cancelled => ("kept", &instance.span),
                Some(Some(target)) => ("moved", &added[*target]),
                Some(None) if instance.holds_something() => ("unclear", &instance.span),
                _ if old[id].kept || !old[id].scheduled => ("kept", &instance.span),
                _ => ("lost", &instance.span),
            };
            outcome.affected.extend(instance.entry(fate));
            if exists && (fate != "lost" || instance.holds_something()) {
                outcome.instances.push(Instance { span: span.clone(), ..instance });
            }
        }
        for (place, span) in added.into_iter().enumerate() {
            if !targets.values().any(|target| *target == Some(place)) {
                outcome.instances.push(Instance { span, ..Instance::default() });
            }
        }
        outcome.instances.sort_by_key(|instance| start(&instance.span));
        outcome
    }

    /// The instances, and the scheduled dates whose instance was deleted.
    fn present(&self) -> Vec<Present> {
        let mut vacant = occurrences(&self.live.schedule).unwrap_or_default();
        let mut all = Vec::new();
        for instance in &self.instances {
            let scheduled = vacant.extract_if(.., |span| *span == instance.span).next();
            all.push(Present { instance: instance.clone(), scheduled, exists: true });
        }
        let slot = |span: &Value| Slot::new(span, &self.live.schedule);
        for one in all.iter_mut().filter(|one| one.scheduled.is_none() && one.instance.cancelled) {
            let own = slot(&one.instance.span);
            let nearest = (0..vacant.len())
                .filter(|&place| slot(&vacant[place]).shares_day(own))
                .min_by_key(|&place| slot(&vacant[place]).start.duration_since(own.start).abs());
            one.scheduled = nearest.map(|place| vacant.remove(place));
        }
        all.extend(vacant.into_iter().map(|span| Present {
            instance: Instance { span: span.clone(), cancelled: true, ..Instance::default() },
            scheduled: Some(span),
            exists: false,
        }));
        all.sort_by_key(|one| start(&one.instance.span));
        all
    }

    /// What a deletion loses.
    pub(super) fn losses(&self) -> Value {
        let affected: Vec<_> = self.instances.iter().filter_map(|one| one.entry("lost")).collect();
        json!({
            "schedule": self.live.schedule,
            "occurrences": [],
            "registrations": self.instances.iter().map(|one| one.registrations).sum::<u64>(),
            "token": (!affected.is_empty()).then(|| Value::from(affected.clone()).to_string()),
            "affected": affected,
        })
    }
}

impl Present {
    fn is_at(&self, span: &Value) -> bool {
        self.instance.span == *span || self.scheduled.as_ref() == Some(span)
    }
}

impl Outcome {
    pub(super) fn loses_something(&self) -> bool {
        self.affected.iter().any(|date| {
            date["fate"] == "unclear" || (date["fate"] == "lost" && date["cancelled"] == false)
        })
    }
}

impl Instance {
    fn holds_something(&self) -> bool {
        self.registrations > 0 || self.edited || self.cancelled
    }

    fn entry(&self, fate: &str) -> Option<Value> {
        self.holds_something().then(|| {
            json!({
                "start": self.span["start"], "end": self.span["end"], "fate": fate,
                "registrations": self.registrations, "edited": self.edited, "cancelled": self.cancelled,
            })
        })
    }
}

/// Those that take place.
pub(super) fn spans(instances: &[Instance]) -> Vec<Value> {
    instances.iter().filter(|one| !one.cancelled).map(|one| one.span.clone()).collect()
}

/// A new series' instances.
pub(super) fn first(schedule: &Value) -> Vec<Instance> {
    let spans = occurrences(schedule).unwrap_or_default();
    spans.into_iter().map(|span| Instance { span, ..Instance::default() }).collect()
}

fn start(span: &Value) -> Timestamp {
    span["start"].as_str().unwrap().parse().unwrap()
}
