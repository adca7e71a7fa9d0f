//! The bytes of Java's `Roaring64Bitmap`, which `rbm64` unites. They are not Roaring's portable format.
//!
//! A member's high 48 bits are its key, and its low 16 bits lie in that key's container. Numbers are little-endian.
//!
//! ```text
//! u8          0 for an empty bitmap, which ends here
//! u64         the number of keys
//! nodes       a radix tree from each key to the slot of its container: see `tree`
//! u32         the number of arrays of slots, which is 1 below 2^31 containers
//! u8, u32     a mark that nothing reads, and the number of slots
//! slots       u8 0 if vacant, or 1 and a container: see `container`
//! u64         the number of containers
//! u32, u32    the last array and slot in use
//! ```
//!
//! Java gives each new key the next slot, and the bytes show that order. We keep it too, so a union has the bytes of
//! Java's own. Only if members were removed from the oldest bitmap does Java's differ: it keeps the gaps they left.

mod container;
mod tree;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use pagehop_base::{Error, Result};

use self::container::Container;
use self::tree::{Key, Leaf};
use super::bitmap::Bitmap;

/// What Java writes before an array of slots.
const UNTRIMMED: u8 = 0xFE;

#[derive(Default)]
pub(super) struct Bitmap64 {
    /// Each key's position in `containers`.
    slots: BTreeMap<Key, usize>,
    /// In the order in which their keys were added.
    containers: Vec<Container>,
}

impl Bitmap for Bitmap64 {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let mut input = Input(bytes);
        match input.u8()? {
            0 => return Ok(Self::default()),
            1 => {}
            _ => return Err(malformed("its first byte is neither 0 nor 1")),
        }
        let _key_count = input.u64()?;
        let mut leaves = tree::read(&mut input)?;
        leaves.sort_by_key(|leaf| leaf.slot);
        let mut stored = read_slots(&mut input)?;

        let mut bitmap = Self::default();
        for leaf in leaves {
            let Some(container) = stored.remove(&leaf.slot) else {
                return Err(malformed("a key has no container of its own"));
            };
            bitmap.add(leaf.key, container);
        }
        Ok(bitmap)
    }

    fn unite(&mut self, other: Self) {
        let mut containers: Vec<_> = other.containers.into_iter().map(Some).collect();
        for (key, slot) in other.slots {
            self.add(key, containers[slot].take().expect("each key has a slot of its own"));
        }
    }

    fn serialize(self) -> Result<Vec<u8>> {
        let count = self.containers.len();
        if count == 0 {
            return Ok(vec![0]);
        }
        let mut bytes = vec![1];
        bytes.extend((count as u64).to_le_bytes());
        let leaves: Vec<_> = self.slots.iter().map(|(&key, &slot)| Leaf { key, slot: slot as u64 }).collect();
        tree::write(&leaves, &mut bytes);

        let capacity = java_capacity(count);
        bytes.extend(1_u32.to_le_bytes());
        bytes.push(UNTRIMMED);
        bytes.extend((capacity as u32).to_le_bytes());
        for container in &self.containers {
            bytes.push(1);
            container.write(&mut bytes);
        }
        bytes.resize(bytes.len() + capacity - count, 0);

        bytes.extend((count as u64).to_le_bytes());
        bytes.extend(0_u32.to_le_bytes());
        bytes.extend((count as u32 - 1).to_le_bytes());
        Ok(bytes)
    }
}

impl Bitmap64 {
    fn add(&mut self, key: Key, container: Container) {
        match self.slots.entry(key) {
            Entry::Occupied(slot) => self.containers[*slot.get()].unite(&container),
            Entry::Vacant(slot) => {
                slot.insert(self.containers.len());
                self.containers.push(container);
            }
        }
    }
}

/// The containers by their slots. Nothing is allocated for a count that the bytes do not bear out.
fn read_slots(input: &mut Input) -> Result<BTreeMap<u64, Container>> {
    if input.u32()? != 1 {
        return Err(malformed("its containers are not in one array"));
    }
    let _mark = input.u8()?;
    let mut containers = BTreeMap::new();
    for slot in 0..input.u32()? {
        match input.u8()? {
            0 => {}
            1 => {
                containers.insert(u64::from(slot), Container::read(input)?);
            }
            _ => return Err(malformed("a slot is neither vacant nor in use")),
        }
    }
    let _counts: [u8; 16] = input.array()?;
    Ok(containers)
}

/// The length of Java's array once it holds `count` containers. It grows by half whenever it is full.
fn java_capacity(count: usize) -> usize {
    let mut capacity = 1;
    while capacity < count {
        capacity += (capacity / 2).max(1);
    }
    capacity
}

fn malformed(reason: &str) -> Error {
    Error::corrupt(format!("a value is not a Roaring64Bitmap: {reason}"))
}

/// The bytes that are yet to be read.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| malformed("it ends too early"))
    }

    fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN]> {
        Ok(self.bytes(LEN)?.try_into().expect("so many bytes were taken"))
    }

    fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
