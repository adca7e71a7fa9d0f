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

/// Elements that no encoder need write, such as literals in a row, and how many bytes they stand for.
fn arbitrary_elements(random: &mut Rng) -> (Vec<u8>, usize) {
    let mut input = vec![0, 1];
    let mut written = 1;
    let longest = random.choice([6, 17, 34, 64]).unwrap();
    for _ in 0..random.usize(..600) {
        let mut len = random.usize(1..=longest);
        let farthest = random.choice([9, 40, 2047, 2047]).unwrap();
        let back = random.usize(1..=farthest.min(written));
        match random.u8(..16) {
            0..6 => {
                if len <= 60 {
                    input.push((len as u8 - 1) << 2);
                } else {
                    input.extend([60 << 2, len as u8 - 1]);
                }
                input.extend(std::iter::repeat_with(|| random.u8(..)).take(len));
            }
            6..10 => {
                len = random.usize(4..12);
                input.extend([((back >> 8) << 5 | (len - 4) << 2 | 1) as u8, back as u8]);
            }
            10..15 => {
                input.push((len as u8 - 1) << 2 | 2);
                input.extend((back as u16).to_le_bytes());
            }
            _ => {
                input.push((len as u8 - 1) << 2 | 3);
                input.extend((back as u32).to_le_bytes());
            }
        }
        written += len;
    }
    (input, written)
}

#[test]
fn the_kernels_take_any_elements_and_go_on_from_any_stop() {
    let mut random = Rng::with_seed(11);
    for round in 0..300 {
        let (elements, len) = arbitrary_elements(&mut random);
        let mut safe = vec![0; len];
        let end = by_safe_twin(&elements, &mut safe).unwrap();

        let guarded = if random.bool() { Guarded::at_start } else { Guarded::at_end };
        let mut input = guarded(elements.len());
        input.copy_from_slice(&elements);
        for kernel in [Kernel::Singly, Kernel::ShortPairs, Kernel::LongPairs] {
            let mut fast = guarded(len);
            let mut at = Position::default();
            while at.written < len {
                let wanted = random.usize(at.written + 1..=len);
                at = decode(&input, &mut fast, wanted, at, kernel).unwrap();
                assert!(at.written >= wanted && fast[..at.written] == safe[..at.written], "round {round}");
                fast[at.written..].fill(0xA5);
            }
            assert_eq!(at, end);
        }
    }
}

#[test]
fn blocks_that_are_long_enough_for_a_trial_decode_alike() {
    let mut random = Rng::with_seed(13);
    for _ in 0..40 {
        let len = random.usize(UNTYPICAL_LEN..UNTYPICAL_LEN + 4 * TRIAL_LEN);
        let plain = numbers(&mut random, len);
        let stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
        let mut out = vec![0; len];
        assert_eq!(resume(&stored, &mut out, len, &mut Position::default()), Some(len));
        assert!(out == plain);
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
