//! Counting what is open, in all and for each person.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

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
pub(crate) struct Seat(Seats, Person);

impl Seats {
    /// The error is the limit that has been reached.
    pub(crate) fn take(&self, person: Person, total: usize, each: usize) -> Result<Seat, usize> {
        let mut taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if taken.total >= total {
            return Err(total);
        }
        let own = taken.by_person.entry(person.clone()).or_default();
        if *own >= each {
            return Err(each);
        }
        *own += 1;
        taken.total += 1;
        Ok(Seat(self.clone(), person))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Self(Seats(taken), person) = self;
        let mut taken = taken.lock().unwrap_or_else(PoisonError::into_inner);
        taken.total -= 1;
        match taken.by_person.get_mut(person) {
            Some(own @ 2..) => *own -= 1,
            _ => drop(taken.by_person.remove(person)),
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
