//! The signals that ask the command to end.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::failure::{Failure, Result};

struct Watch {
    has_begun: bool,
    /// Is told of the first signal, which then does not end the process.
    listener: Option<Sender<()>>,
}

fn state() -> MutexGuard<'static, Watch> {
    static WATCH: Mutex<Watch> = Mutex::new(Watch { has_begun: false, listener: None });
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, a signal removes the drafts before it ends the process.
pub(super) fn watch() -> io::Result<()> {
    let mut state = state();
    if !state.has_begun {
        #[cfg(unix)]
        unix::watch()?;
        state.has_begun = true;
    }
    Ok(())
}

/// The first signal, for a command that chooses where to stop. A later one ends the process as usual.
pub(crate) struct StopRequest(Receiver<()>);

impl StopRequest {
    pub(crate) fn watch() -> Result<Self> {
        let (sender, receiver) = mpsc::channel();
        state().listener = Some(sender);
        watch().map_err(|error| Failure::Data(format!("cannot watch for signals: {error}")))?;
        Ok(Self(receiver))
    }

    /// Waits for it, but no longer than `timeout`.
    pub(crate) fn comes_within(&self, timeout: Duration) -> bool {
        self.0.recv_timeout(timeout).is_ok()
    }
}

#[cfg(unix)]
mod unix {
    use std::ffi::c_int;
    use std::time::{Duration, Instant};
    use std::{fs, io, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;

    use crate::output::drafts;

    /// Signals this close together are one request: `timeout` sends one to its child and another to the group.
    const ECHO_TIME: Duration = Duration::from_millis(200);

    pub(super) fn watch() -> io::Result<()> {
        let ignored = ignored_signals();
        let heeded = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| ignored & bit(signal) == 0);
        let mut signals = Signals::new(heeded)?;
        thread::Builder::new().spawn(move || {
            let mut first_request: Option<Instant> = None;
            for signal in signals.forever() {
                let listener = super::state().listener.clone();
                if let Some(listener) = listener
                    && first_request.get_or_insert_with(Instant::now).elapsed() < ECHO_TIME
                {
                    // If nobody listens any more, the command is ending already.
                    let _ = listener.send(());
                    continue;
                }
                // The process still dies of the signal, which is how a shell knows to stop its script.
                drafts::remove_all_and(|| emulate_default_handler(signal).expect("these signals are known"));
            }
        })?;
        Ok(())
    }

    /// What `nohup` or a shell has told this process to ignore stays ignored. Only Linux tells that without
    /// `unsafe`, so elsewhere a hangup is left alone.
    fn ignored_signals() -> u128 {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(bit(SIGHUP))
    }

    fn bit(signal: c_int) -> u128 {
        1 << (signal - 1)
    }
}
