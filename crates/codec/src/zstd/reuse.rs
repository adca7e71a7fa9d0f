//! Reusing the memory of decoders, whose tables are too large to allocate for each page.

use std::cell::RefCell;

use super::{Decoder, Kernels};

/// Each page that is held may have a paused decoder, and they are let go of together.
const MAX_IDLE: usize = 16;

thread_local! {
    #[allow(clippy::vec_box, reason = "the boxes are what is reused")]
    static IDLE: RefCell<Vec<Box<Decoder>>> = const { RefCell::new(Vec::new()) };
}

/// A decoder whose memory goes back to the thread that drops it.
pub(crate) struct PooledDecoder(Option<Box<Decoder>>);

impl PooledDecoder {
    /// As [`Decoder::new`].
    pub(crate) fn new(frame: &[u8], len: usize) -> Option<Self> {
        let fresh = Decoder::new(frame, len, Kernels::best())?;
        let Ok(Some(mut idle)) = IDLE.try_with(|idle| idle.borrow_mut().pop()) else {
            return Some(Self(Some(Box::new(fresh))));
        };
        *idle = fresh;
        Some(Self(Some(idle)))
    }

    /// As [`Decoder::run`].
    pub(crate) fn run(&mut self, frame: &[u8], out: &mut [u8], wanted: usize) -> Option<usize> {
        self.0.as_mut()?.run(frame, out, wanted)
    }
}

impl Drop for PooledDecoder {
    fn drop(&mut self) {
        let Some(mut decoder) = self.0.take() else { return };
        decoder.release_literals();
        // A thread that is ending has no list any more, and frees the decoder.
        let _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            if idle.len() < MAX_IDLE {
                idle.push(decoder);
            }
        });
    }
}
