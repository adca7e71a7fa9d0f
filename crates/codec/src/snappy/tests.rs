//! The kernels against their safe twin, with faults on both sides of their buffers.

use fastrand::Rng;

use super::*;
use crate::guarded::Guarded;
use crate::tests::sample;

fn by_safe_twin(input: &[u8], out: &mut [u8]) -> Option<Position> {
    let mut at = Position::default();
    while at.written < out.len() {
        at = any_element(input, out, at)?;
    }
    Some(at)
}

/// Plain 64-bit numbers of some size, with runs.
fn numbers(random: &mut Rng, len: usize) -> Vec<u8> {
    let greatest = u64::MAX >> random.u32(8..60);
    let mut bytes = Vec::new();
    while bytes.len() < len {
        let repeats = if random.u8(..8) == 0 { random.usize(2..12) } else { 1 };
        bytes.extend(random.u64(..greatest).to_le_bytes().repeat(repeats));
    }
    bytes.truncate(len);
    bytes
}

#[test]
fn the_kernels_agree_with_their_safe_twin_on_sound_and_damaged_input() {
    let mut random = Rng::with_seed(7);
    for round in 0..600 {
        let len = random.usize(1..4000);
        let plain = if random.bool() { sample(&mut random, len) } else { numbers(&mut random, len) };
        let stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
        let sound = elements(&stored, len).unwrap();

        let guarded = if random.bool() { Guarded::at_start } else { Guarded::at_end };
        let mut input = guarded(sound.len());
        input.copy_from_slice(sound);
        for _ in 0..round % 3 {
            let at = random.usize(..input.len());
            input[at] = random.u8(..);
        }
        let mut safe = vec![0; len];
        let end = by_safe_twin(&input, &mut safe);
        assert!(round % 3 > 0 || safe == plain);

        for kernel in [Kernel::Singly, Kernel::ShortPairs, Kernel::LongPairs] {
            let mut fast = guarded(len);
            assert_eq!(decode(&input, &mut fast, len, Position::default(), kernel), end, "round {round}");
            assert!(end.is_none() || *fast == safe, "round {round}");
        }
    }
}

#[test]
fn the_kernel_suits_the_elements() {
    let literal = [2 << 2, b'a', b'b', b'c'];
    let copy_of = |len: u8| [(len - 1) << 2 | 2, 100, 0];
    assert_eq!(kernel_for(&copy_of(9).repeat(100)), Kernel::Singly);
    assert_eq!(kernel_for(&[&literal[..], &copy_of(5)].concat().repeat(100)), Kernel::ShortPairs);
    assert_eq!(
        kernel_for(&[&literal[..], &copy_of(5), &copy_of(30)].concat().repeat(100)),
        Kernel::LongPairs
    );
}
