//! Copies in steps of a fixed size, which may run past the bytes that count.

/// # Safety
/// Eight bytes at `at` must be readable.
#[inline(always)]
pub(super) unsafe fn load_word(at: *const u8) -> u64 {
    // SAFETY: as the caller promises. An array of bytes needs no alignment.
    u64::from_le_bytes(unsafe { at.cast::<[u8; 8]>().read() })
}

/// Reads `N` bytes, and then writes them.
///
/// # Safety
/// That many must be readable at `from` and writable at `to`.
#[inline(always)]
pub(super) unsafe fn copy<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: as the caller promises.
    unsafe { std::ptr::copy(from, to, N) }
}

/// Copies `len` bytes, `N` at a time. A source at least `N` bytes before `to` may overlap it.
///
/// # Safety
/// `len + N` bytes must be readable at `from` and writable at `to`.
#[inline(always)]
pub(super) unsafe fn copy_in_steps<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    let mut done = 0;
    while done < len {
        // SAFETY: `done + N < len + N`.
        unsafe { copy::<N>(from.add(done), to.add(done)) };
        done += N;
    }
}

/// Writes `len` bytes that repeat the `offset` bytes before `to`.
///
/// # Safety
/// `offset` is not 0, and all from that far before `to` until `len + 8` bytes after it must be writable.
#[inline(always)]
pub(super) unsafe fn repeat_near(to: *mut u8, offset: usize, len: usize) {
    /// By the length of a pattern: the factor that repeats it throughout a word.
    const REPEATERS: [u64; 8] = {
        let mut factors = [0; 8];
        let mut len = 1;
        while len < 8 {
            let mut byte = 0;
            while byte < 8 {
                factors[len] |= 1 << (8 * byte);
                byte += len;
            }
            len += 1;
        }
        factors
    };
    /// By the length of a pattern: how many bytes of whole patterns a word has.
    const STEPS: [usize; 8] = [0, 8, 8, 6, 8, 5, 6, 7];

    // SAFETY: every access starts at or after `to - offset` and before `to + len`, and is of eight bytes.
    unsafe {
        let from = to.sub(offset);
        if offset >= 8 {
            return copy_in_steps::<8>(from, to, len);
        }
        let pattern = load_word(from) & ((1 << (8 * offset)) - 1);
        let word = pattern.wrapping_mul(REPEATERS[offset]).to_le_bytes();
        let mut done = 0;
        while done < len {
            to.add(done).cast::<[u8; 8]>().write(word);
            done += STEPS[offset];
        }
    }
}
