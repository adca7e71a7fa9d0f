//! Value decoders. Each page's own header picks one, and it lives no longer than that page.

mod alp;
pub(crate) mod buffers;
pub(crate) mod decoder;
mod delta;
pub(crate) mod hybrid;
pub(crate) mod input;
pub(crate) mod prefixed;
mod split;
pub(crate) mod strings;
