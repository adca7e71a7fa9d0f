//! The low 16 bits of the members that share a key: a byte for the [`Form`], a u32 count of members, and the members.

use pagehop_base::Result;
use roaring::RoaringBitmap;

use super::{Input, malformed};

const MEMBERS_MAX: u64 = 1 << 16;
const ARRAY_MEMBERS_MAX: u64 = 4096;
const BITS_BYTES: usize = 8192;

#[derive(Clone, Copy)]
enum Form {
    /// A u16 count of runs, and for each its u16 first member and the u16 count of further ones.
    Runs = 0,
    /// One bit for each possible member.
    Bits = 1,
    /// Each member as a u16, in ascending order.
    Array = 2,
}

pub(super) struct Container {
    form: Form,
    members: RoaringBitmap,
}

impl Container {
    pub(super) fn read(input: &mut Input) -> Result<Self> {
        let form = input.u8()?;
        let count = input.u32()?;
        let (form, members) = match form {
            0 => (Form::Runs, read_runs(input)?),
            1 => (Form::Bits, RoaringBitmap::from_lsb0_bytes(0, input.bytes(BITS_BYTES)?)),
            2 => (Form::Array, read_array(input, count)?),
            _ => return Err(malformed("a container is of an unknown kind")),
        };
        if members.len() != u64::from(count) {
            return Err(malformed("a container does not have as many members as it says"));
        }
        Ok(Self { form, members })
    }

    /// The result takes the form that Java's `Container.ior` gives it.
    pub(super) fn unite(&mut self, other: &Self) {
        self.members |= &other.members;
        let count = self.members.len();
        self.form = match (self.form, other.form) {
            (Form::Bits, Form::Array) => Form::Bits,
            _ if count == MEMBERS_MAX => Form::Runs,
            (Form::Bits, _) | (_, Form::Bits) => Form::Bits,
            (Form::Runs, _) | (_, Form::Runs) if self.is_smallest_as_runs() => Form::Runs,
            _ if count <= ARRAY_MEMBERS_MAX => Form::Array,
            _ => Form::Bits,
        };
    }

    fn is_smallest_as_runs(&self) -> bool {
        let runs_bytes = 2 + 4 * self.runs().count();
        let array_bytes = 2 + 2 * self.members.len() as usize;
        runs_bytes <= array_bytes.min(BITS_BYTES)
    }

    /// The first and the last member of each run.
    fn runs(&self) -> impl Iterator<Item = (u16, u16)> {
        let mut members = self.members.iter();
        std::iter::from_fn(move || members.next_range()).map(|run| (*run.start() as u16, *run.end() as u16))
    }

    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.form as u8);
        bytes.extend((self.members.len() as u32).to_le_bytes());
        match self.form {
            Form::Runs => {
                bytes.extend((self.runs().count() as u16).to_le_bytes());
                for (first, last) in self.runs() {
                    bytes.extend(first.to_le_bytes());
                    bytes.extend((last - first).to_le_bytes());
                }
            }
            Form::Bits => {
                let mut bits = [0_u8; BITS_BYTES];
                for member in &self.members {
                    bits[member as usize / 8] |= 1 << (member % 8);
                }
                bytes.extend(bits);
            }
            Form::Array => bytes.extend(self.members.iter().flat_map(|member| (member as u16).to_le_bytes())),
        }
    }
}

fn read_runs(input: &mut Input) -> Result<RoaringBitmap> {
    let mut members = RoaringBitmap::new();
    let mut end = 0;
    for _ in 0..input.u16()? {
        let first = u32::from(input.u16()?);
        let last = first + u32::from(input.u16()?);
        if first < end || u64::from(last) >= MEMBERS_MAX {
            return Err(malformed("a container's runs overlap or pass its end"));
        }
        members.insert_range(first..=last);
        end = last + 1;
    }
    // A few bytes of runs may have grown into 8 KiB of bits.
    members.optimize();
    Ok(members)
}

fn read_array(input: &mut Input, count: u32) -> Result<RoaringBitmap> {
    let (members, _) = input.bytes((count as usize).saturating_mul(2))?.as_chunks();
    RoaringBitmap::from_sorted_iter(members.iter().map(|&member| u32::from(u16::from_le_bytes(member))))
        .map_err(|_| malformed("a container's members are out of order"))
}
