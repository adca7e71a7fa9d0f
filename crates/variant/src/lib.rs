//! Variants, shredded or not.
