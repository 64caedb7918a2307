//! Cooperative cancellation (Ctrl-C). Every long loop calls `check_interrupt`, which returns
//! `Error::Interrupted` once the current call has been interrupted.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// Minimum time between two polls of the callback, which acquires the GIL.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Loop iterations between two checks: about one millisecond of a simple loop.
pub const STEPS_PER_CHECK: usize = 1 << 16;

/// Returns `true` if the current call must stop.
pub type InterruptCallback = fn() -> bool;

/// One thread's interrupt state during a call. Only the calling thread polls the callback; its
/// worker threads read the shared `is_interrupted` flag.
#[derive(Clone, Default)]
pub struct InterruptScope {
    is_interrupted: Arc<AtomicBool>,
    /// The callback and the time of its last poll. `None` on a worker thread.
    callback: Option<(InterruptCallback, Instant)>,
}

thread_local!(static CURRENT: RefCell<Option<InterruptScope>> = const { RefCell::new(None) });

impl InterruptScope {
    pub fn from_callback(callback: InterruptCallback) -> Self {
        Self { is_interrupted: Arc::default(), callback: Some((callback, Instant::now())) }
    }

    /// Returns a scope that shares the current thread's flag and has no callback.
    pub fn for_worker_thread() -> Self {
        Self { callback: None, ..CURRENT.with_borrow(Clone::clone).unwrap_or_default() }
    }

    /// Makes `check_interrupt` fail on every thread that has a clone of this scope.
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Relaxed);
    }

    /// Runs `task` with this scope installed on the current thread.
    pub fn run<T>(self, task: impl FnOnce() -> T) -> T {
        let outer_scope = CURRENT.replace(Some(self));
        let result = task();
        CURRENT.set(outer_scope);
        result
    }
}

/// Returns `Error::Interrupted` if the current call has been interrupted.
pub fn check_interrupt() -> Result<()> {
    // The scope is moved out of `CURRENT` because the callback can re-enter this module.
    let Some(mut scope) = CURRENT.take() else {
        return Ok(());
    };
    if let Some((callback, last_poll)) = &mut scope.callback
        && last_poll.elapsed() >= POLL_INTERVAL
        && !scope.is_interrupted.load(Relaxed)
    {
        scope.is_interrupted.store(callback(), Relaxed);
        *last_poll = Instant::now();
    }
    let is_interrupted = scope.is_interrupted.load(Relaxed);
    CURRENT.set(Some(scope));
    if is_interrupted { Err(Error::Interrupted) } else { Ok(()) }
}

/// Calls `check_interrupt` once per `STEPS_PER_CHECK` values of `step`, for loops whose iterations
/// are too short to check every time.
#[inline(always)]
pub fn check_interrupt_periodically(step: usize) -> Result<()> {
    if step % STEPS_PER_CHECK == STEPS_PER_CHECK - 1 { check_interrupt() } else { Ok(()) }
}
