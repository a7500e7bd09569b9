//! Counting what is open, in all and for each person.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use crate::Person;

/// The limits come with each request for a seat, so a reload changes them without losing count.
#[derive(Clone, Default)]
pub(crate) struct Seats(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    total: usize,
    by_person: HashMap<Person, usize>,
}

/// Given back when dropped.
pub(crate) struct Seat {
    seats: Seats,
    person: Person,
    size: usize,
}

impl Seats {
    /// The error is the limit that has been reached.
    pub(crate) fn take(&self, person: Person, total: usize, each: usize) -> Result<Seat, usize> {
        let mut seat = self.empty(person);
        seat.widen(1, total, each).map(|()| seat)
    }

    /// A seat that takes no room yet.
    pub(crate) fn empty(&self, person: Person) -> Seat {
        Seat { seats: self.clone(), person, size: 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.taken().total == 0
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat {
    /// The error is the limit that would be passed.
    pub(crate) fn widen(&mut self, by: usize, total: usize, each: usize) -> Result<(), usize> {
        let mut taken = self.seats.taken();
        let own = taken.by_person.get(&self.person).map_or(by, |own| own + by);
        if taken.total + by > total {
            return Err(total);
        }
        if own > each {
            return Err(each);
        }
        taken.by_person.insert(self.person.clone(), own);
        taken.total += by;
        self.size += by;
        Ok(())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if self.size == 0 {
            return;
        }
        let mut taken = self.seats.taken();
        taken.total -= self.size;
        match taken.by_person.get_mut(&self.person) {
            Some(own) if *own > self.size => *own -= self.size,
            _ => drop(taken.by_person.remove(&self.person)),
        }
    }
}

#[cfg(test)]
mod tests {
    use identity::{Caller, Profile};

    use super::*;

    #[test]
    fn one_person_cannot_take_every_seat_and_nothing_is_left_behind() {
        let seats = Seats::default();
        let take = |subject: &str| {
            let caller = Caller::assumed(Profile { subject: subject.into(), ..Profile::default() });
            seats.take(Person::of(&caller), 3, 2)
        };
        let held = [take("a"), take("a"), take("a"), take("b"), take("c")];
        assert_eq!(
            held.each_ref().map(|seat| seat.as_ref().err().copied()),
            [None, None, Some(2), None, Some(3)]
        );
        drop(held);
        assert!(seats.0.lock().unwrap().by_person.is_empty() && take("c").is_ok());
    }
}
