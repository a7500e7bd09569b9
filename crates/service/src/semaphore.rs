//! A semaphore with a limit in total and a smaller one for each user.

use std::{
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use foldhash::HashMap;
use tokio::sync::Notify;

/// Counts what each user of type `P` holds. The limits come with each request for a permit, so a
/// reload changes them without losing count.
#[derive(Clone)]
pub struct PerUserSemaphore<P>(Arc<Shared<P>>);

struct Shared<P> {
    usage: Mutex<Usage<P>>,
    freed: Notify,
}

struct Usage<P> {
    total: usize,
    by_user: HashMap<P, usize>,
}

/// An amount that one user holds, which is released when this is dropped.
pub struct Permit<P: Clone + Eq + Hash> {
    semaphore: PerUserSemaphore<P>,
    user: P,
    size: usize,
}

impl<P> Default for PerUserSemaphore<P> {
    fn default() -> Self {
        let usage = Mutex::new(Usage { total: 0, by_user: HashMap::default() });
        Self(Arc::new(Shared { usage, freed: Notify::new() }))
    }
}

impl<P: Clone + Eq + Hash> PerUserSemaphore<P> {
    /// Acquires one unit. The error is the limit that has been reached.
    pub fn try_acquire(&self, user: P, total: usize, each: usize) -> Result<Permit<P>, usize> {
        let mut permit = self.empty(user);
        permit.try_grow(1, total, each).map(|()| permit)
    }

    /// Acquires one unit, if the user has less than half of what the others leave free. So some
    /// units are always left for the next user, and nearly all can be used when there are many
    /// users.
    pub fn try_acquire_share(&self, user: P, total: usize) -> Option<Permit<P>> {
        let mut usage = self.usage();
        let own = usage.of(&user);
        let free_of_others = total.saturating_sub(usage.total - own);
        (own < free_of_others.div_ceil(2)).then(|| {
            usage.add(&user, 1);
            Permit { semaphore: self.clone(), user, size: 1 }
        })
    }

    /// Returns a permit for zero units, which can grow.
    pub fn empty(&self, user: P) -> Permit<P> {
        Permit { semaphore: self.clone(), user, size: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.usage().total == 0
    }

    fn usage(&self) -> MutexGuard<'_, Usage<P>> {
        self.0.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<P: Clone + Eq + Hash> Usage<P> {
    fn of(&self, user: &P) -> usize {
        self.by_user.get(user).copied().unwrap_or_default()
    }

    fn add(&mut self, user: &P, size: usize) {
        *self.by_user.entry(user.clone()).or_default() += size;
        self.total += size;
    }

    fn remove(&mut self, user: &P, size: usize) {
        match self.by_user.get_mut(user) {
            Some(own) if *own > size => *own -= size,
            _ => drop(self.by_user.remove(user)),
        }
        self.total -= size;
    }
}

impl<P: Clone + Eq + Hash> Permit<P> {
    pub fn size(&self) -> usize {
        self.size
    }

    /// Acquires `by` more units. The error is the limit that would be passed.
    pub fn try_grow(&mut self, by: usize, total: usize, each: usize) -> Result<(), usize> {
        let mut usage = self.semaphore.usage();
        if usage.total + by > total {
            return Err(total);
        }
        if usage.of(&self.user) + by > each {
            return Err(each);
        }
        usage.add(&self.user, by);
        self.size += by;
        Ok(())
    }

    /// Acquires `by` more units, and waits until they fit within the limits.
    pub async fn grow(&mut self, by: usize, total: usize, each: usize) {
        let shared = Arc::clone(&self.semaphore.0);
        loop {
            let freed = shared.freed.notified();
            if self.try_grow(by, total, each).is_ok() {
                return;
            }
            freed.await;
        }
    }

    /// Sets the permit to exactly `size`, whatever the limits. It accounts for what is already in
    /// use.
    pub fn resize(&mut self, size: usize) {
        let before = std::mem::replace(&mut self.size, size);
        if size > before {
            self.semaphore.usage().add(&self.user, size - before);
        } else if size < before {
            self.semaphore.usage().remove(&self.user, before - size);
            self.semaphore.0.freed.notify_waiters();
        }
    }
}

impl<P: Clone + Eq + Hash> Drop for Permit<P> {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_cannot_take_every_permit_and_nothing_is_left_behind() {
        let semaphore = PerUserSemaphore::default();
        let take = |user| semaphore.try_acquire(user, 3, 2);
        let held = [take("a"), take("a"), take("a"), take("b"), take("c")];
        assert_eq!(
            held.each_ref().map(|permit| permit.as_ref().err().copied()),
            [None, None, Some(2), None, Some(3)]
        );
        drop(held);
        assert!(semaphore.usage().by_user.is_empty() && take("c").is_ok());
    }

    #[test]
    fn each_user_gets_half_of_what_the_others_leave() {
        let semaphore = PerUserSemaphore::default();
        let all_they_can = |user| -> Vec<_> {
            std::iter::from_fn(|| semaphore.try_acquire_share(user, 8)).collect()
        };
        let held = ["a", "b", "c", "d", "e"].map(all_they_can);
        assert_eq!(held.each_ref().map(Vec::len), [4, 2, 1, 1, 0]);
    }
}
