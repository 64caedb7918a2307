//! An ordered parallel map over items whose number is not known in advance.
//!
//! ```text
//! on each worker thread: while few enough results are waiting: process the next item
//! on the calling thread: consume the results in the order of their items
//! ```
//!
//! Threads are scoped to one call, as in `threads`.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use crate::error::Error;
use crate::interrupt::{self, InterruptScope};
use crate::threads::{self, Threads};

/// The items that each thread may be ahead of the consumer.
const PENDING_ITEMS_PER_THREAD: usize = 3;

/// A counting semaphore that can be closed.
struct Permits(Mutex<Option<usize>>, Condvar);

impl Permits {
    /// Waits for a permit and takes it. Returns false once the semaphore is closed.
    fn acquire(&self) -> bool {
        let guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let guard = self.1.wait_while(guard, |count| *count == Some(0));
        guard.unwrap_or_else(PoisonError::into_inner).as_mut().map(|count| *count -= 1).is_some()
    }

    fn update(&self, change: impl FnOnce(Option<usize>) -> Option<usize>) {
        let mut count = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *count = change(*count);
        self.1.notify_all();
    }
}

/// Closes the semaphore when a thread ends for any reason, so that no other waits for it forever.
struct CloseOnDrop<'a>(&'a Permits);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.update(|_| None);
    }
}

/// Calls `process_next` until it returns `None`. Its results are numbered from 0, and `consume`
/// gets them in that order, and `None` whenever there is a pause. After an error of `consume`, the
/// workers are interrupted.
pub fn consume_in_order<T: Send, E: From<Error>>(
    threads: Threads,
    process_next: impl Fn() -> Option<(usize, T)> + Sync,
    mut consume: impl FnMut(Option<T>) -> Result<(), E>,
) -> Result<(), E> {
    let permits = Permits(Mutex::new(Some(PENDING_ITEMS_PER_THREAD * threads.0)), Condvar::new());
    let worker_scope = InterruptScope::default();
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let spawn_worker = |_| {
            let (sender, worker_scope, permits) = (sender.clone(), worker_scope.clone(), &permits);
            let process_next = &process_next;
            threads::spawn_if_memory_allows(scope, move || {
                let _close = CloseOnDrop(permits);
                worker_scope.run(|| {
                    while permits.acquire()
                        && let Some(result) = process_next()
                        && sender.send(result).is_ok()
                    {}
                })
            })
        };
        let worker_count =
            (0..threads.0).take_while(|_| threads.0 > 1).map_while(spawn_worker).count();
        drop(sender);
        if worker_count == 0 {
            return std::iter::from_fn(&process_next).try_for_each(|(_, result)| {
                interrupt::check_interrupt()?;
                consume(Some(result))
            });
        }
        let _close = CloseOnDrop(&permits);
        let (mut result_by_index, mut next_index) = (BTreeMap::new(), 0);
        let mut consume_all = || loop {
            interrupt::check_interrupt()?;
            match receiver.recv_timeout(interrupt::POLL_INTERVAL) {
                Ok((index, result)) => drop(result_by_index.insert(index, result)),
                Err(RecvTimeoutError::Timeout) => consume(None)?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            while let Some(result) = result_by_index.remove(&next_index) {
                consume(Some(result))?;
                next_index += 1;
                permits.update(|count| Some(count? + 1));
            }
        };
        consume_all().inspect_err(|_| worker_scope.interrupt())
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn consume_in_order_keeps_the_order_and_stops_at_an_error() {
        for (thread_count, failing_item) in [(1, 40), (4, 40), (4, usize::MAX)] {
            let (next_index, mut consumed) = (AtomicUsize::new(0), Vec::new());
            let process_next =
                || Some(next_index.fetch_add(1, Relaxed)).filter(|&index| index < 500);
            let result = consume_in_order(
                Threads(thread_count),
                || process_next().map(|index| (index, index)),
                |item| match item {
                    Some(item) if item == failing_item => Err(Error::BetaOverflow),
                    _ => {
                        consumed.extend(item);
                        Ok(())
                    }
                },
            );
            assert_eq!(consumed, Vec::from_iter(0..failing_item.min(500)));
            assert_eq!(result.is_err(), failing_item < 500);
            assert!(result.is_ok() || next_index.into_inner() <= 41 + 3 * thread_count);
        }
    }
}
