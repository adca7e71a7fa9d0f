//! Every kernel at every level against the obvious way, with each slice ending at a guard page.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use fastrand::Rng;
use pagehop_row_ranges::Mask;

use super::block::BLOCK;
use super::block_kernels::{BlockTester, BlockUnpacker};
use super::code_set::CodeSet;
use super::portable;
use crate::cpu::{Cpu, SimdLevel};

/// A slice whose end touches memory that faults when read or written.
struct Guarded<T: 'static> {
    items: &'static mut [T],
    mapping: *mut libc::c_void,
    mapping_len: usize,
}

impl<T: Pod> Guarded<T> {
    fn new(items: &[T]) -> Self {
        const GUARD: usize = 64 << 10;
        let usable = size_of_val(items).next_multiple_of(GUARD);
        // SAFETY: the mapping is fresh, private and zeroed, which is valid for any `Pod`. The slice
        // ends where its accessible part does, is aligned because that end is, and is dropped with it.
        unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let start = libc::mmap(std::ptr::null_mut(), usable + GUARD, access, flags, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(start.add(usable), GUARD, libc::PROT_NONE), 0);
            let first = start.add(usable).cast::<T>().sub(items.len());
            let copy = std::slice::from_raw_parts_mut(first, items.len());
            copy.copy_from_slice(items);
            Self { items: copy, mapping: start, mapping_len: usable + GUARD }
        }
    }
}

impl<T> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.items
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.items
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `new`, and no borrow of it outlives `self`.
        unsafe { libc::munmap(self.mapping, self.mapping_len) };
    }
}

fn at_every_level(rounds: u64, check: impl Fn(Cpu, &mut Rng)) {
    for &level in SimdLevel::ALL {
        for seed in 0..rounds {
            check(Cpu::at_most(level), &mut Rng::with_seed(seed));
        }
    }
}

fn bytes(random: &mut Rng, len: usize) -> Guarded<u8> {
    Guarded::new(&(0..len).map(|_| random.u8(..)).collect::<Vec<_>>())
}

fn mask(random: &mut Rng, len: usize) -> Mask {
    let density = random.choice([0, 3, 30, 128, 250, 256]).unwrap();
    (0..len).map(|_| random.u16(..256) < density).collect()
}

fn width(random: &mut Rng) -> usize {
    random.choice([1, 2, 3, 4, 4, 8, 8, 12, 16, 32]).unwrap()
}

#[test]
fn unpack_reads_every_width_to_the_last_bit() {
    at_every_level(1000, |cpu, random| {
        let width = random.usize(..=32);
        let len = random.usize(..700);
        let packed = bytes(random, (width * len).div_ceil(8));
        let mut out = Guarded::new(&vec![u32::MAX; len]);
        cpu.unpack(&packed, width as u32, &mut out);
        let bit = |at: usize| u32::from(packed[at / 8] >> (at % 8) & 1);
        let expected: Vec<u32> =
            (0..len).map(|i| (0..width).map(|b| bit(i * width + b) << b).sum()).collect();
        assert_eq!(*out, expected, "{cpu:?}, width {width}");
    });
}

#[test]
fn codes_are_tested_against_sets_of_every_size() {
    at_every_level(300, |cpu, random| {
        let entries = random.choice([1, 32, 33, 256, 257, 1024, 1025, 4096, 4097, 9000]).unwrap();
        let members: Mask = (0..entries).map(|_| random.bool()).collect();
        let codes: Vec<_> = (0..random.usize(..400)).map(|_| random.u32(..entries)).collect();
        let mut out = Guarded::new(&vec![u64::MAX; codes.len().div_ceil(64)]);
        cpu.test_codes(&Guarded::new(&codes), &CodeSet::new(&members), &mut out);
        let expected: Mask = codes.iter().map(|&code| members.get(code as usize)).collect();
        assert_eq!(*out, *expected.words(), "{cpu:?}, {entries} entries");
        // Codes beyond the set may give any bit, but must not be read from beyond it.
        cpu.test_codes(&vec![u32::MAX; codes.len()], &CodeSet::new(&members), &mut out);
    });
}

#[test]
fn gather_copies_entries_and_reports_a_code_beyond_its_table() {
    at_every_level(600, |cpu, random| {
        let width = width(random);
        let entries = random.choice([1, 5, 8, 9, 16, 17, 32, 33, 100]).unwrap();
        let table = bytes(random, width * entries as usize);
        let codes: Vec<_> = (0..random.usize(1..200)).map(|_| random.u32(..entries)).collect();
        let mut codes = Guarded::new(&codes);
        let mut out = bytes(random, width * codes.len());
        assert!(cpu.gather(width, &table, &codes, &mut out));
        let entry = |&code: &u32| &table[code as usize * width..][..width];
        assert_eq!(*out, codes.iter().map(entry).collect::<Vec<_>>().concat(), "{cpu:?}, width {width}");

        let at = random.usize(..codes.len());
        codes[at] = random.choice([entries, 1 << 31, u32::MAX]).unwrap();
        assert!(!cpu.gather(width, &table, &codes, &mut out), "{cpu:?}, width {width}");
    });
}

#[test]
fn blocks_are_unpacked_and_tested_as_the_portable_kernels_do() {
    at_every_level(1500, |cpu, random| {
        let width = random.usize(..=17);
        let len = random.usize(..80);
        let packed = bytes(random, len);
        let mut expected = [0; BLOCK];
        portable::unpack(&packed, width as u32, &mut expected);
        if let Some(unpacker) = BlockUnpacker::new(cpu, width) {
            let mut codes = [u32::MAX; BLOCK];
            unpacker.unpack(&packed, &mut codes);
            assert_eq!(codes, expected, "width {width}");
        }
        let set = CodeSet::new(&(0..random.usize(..=2 << width.min(12))).map(|_| random.bool()).collect());
        if let Some(verdicts) = BlockTester::new(cpu, width, &set).map(|tester| tester.test(&packed)) {
            let verdict =
                |at: usize| (verdicts.beyond_set >> at & 1 == 0).then_some(verdicts.passing >> at & 1 == 1);
            assert_eq!(std::array::from_fn(verdict), expected.map(|code| set.get(code)), "width {width}");
        }
    });
}

#[test]
fn compact_keeps_the_marked_values_and_spread_puts_them_back() {
    at_every_level(600, |cpu, random| {
        let width = width(random);
        let len = random.usize(..500);
        let values = bytes(random, width * len);
        let keep = mask(random, len);
        let expected = keep.ones().map(|at| &values[at * width..][..width]).collect::<Vec<_>>().concat();
        let spare = random.choice([0, 1, 64]).unwrap();
        let mut out = bytes(random, expected.len() + spare * width);
        assert_eq!(cpu.compact(width, &values, &Guarded::new(keep.words()), &mut out), keep.count());
        assert_eq!(out[..expected.len()], expected, "{cpu:?}, width {width}");

        let mut spread = bytes(random, width * len);
        cpu.spread(width, &Guarded::new(&expected), keep.words(), &mut spread);
        let zeroed: Vec<_> = (0..width * len).map(|at| values[at] * u8::from(keep.get(at / width))).collect();
        assert_eq!(*spread, zeroed, "{cpu:?}, width {width}");
    });
}
