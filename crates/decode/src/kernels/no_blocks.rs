//! What stands for the block kernels on processors that have none. Neither type can be made.

use std::convert::Infallible;
use std::marker::PhantomData;

use super::block::{BLOCK, BlockBytes, BlockVerdicts};
use super::code_set::CodeSet;
use crate::cpu::Cpu;

pub(super) struct Unpacker(Infallible);
pub(super) struct Tester<'a>(Infallible, PhantomData<&'a ()>);

impl Unpacker {
    pub(super) fn new(_: Cpu, _: usize) -> Option<Self> {
        None
    }

    pub(super) fn unpack(&self, _: &BlockBytes, _: &mut [u32; BLOCK]) {
        match self.0 {}
    }
}

impl Tester<'_> {
    pub(super) fn new(_: Cpu, _: usize, _: &CodeSet) -> Option<Self> {
        None
    }

    pub(super) fn test(&self, _: &BlockBytes) -> BlockVerdicts {
        match self.0 {}
    }
}
