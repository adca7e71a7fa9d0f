//! State that a forked child must not take over.
//!
//! A fork copies no threads, and may copy a lock or a permit while it is taken. So a child makes such state anew, and
//! finds it without touching a lock of its parent.

use std::sync::OnceLock;

pub(crate) struct PerProcess<T> {
    process: u32,
    value: T,
    /// Set only in the memory of a forked child.
    child: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { process: std::process::id(), value, child: OnceLock::new() }
    }

    /// This process's value, which a child gets from `make`.
    pub(crate) fn get_or(&self, make: impl Fn() -> T) -> &T {
        let process = std::process::id();
        let mut state = self;
        while state.process != process {
            state = state.child.get_or_init(|| Box::new(Self::new(make())));
        }
        &state.value
    }
}

impl<T: Default> PerProcess<T> {
    pub(crate) fn get(&self) -> &T {
        self.get_or(T::default)
    }
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}
