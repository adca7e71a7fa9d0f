//! The adaptive radix tree that leads from a key to the slot of its container.
//!
//! Each node is a byte for its kind, a u16 count of children, a u8 length, and a prefix of that length which all keys
//! below it share. A leaf goes on with its whole key and a u64 slot. Any other node goes on with its labels, which are
//! the next byte of each child's keys, and then with the children in that order.

use pagehop_base::Result;

use super::{Input, malformed};

const KEY_BYTES: usize = 6;

/// The high 48 bits of a member, the highest first.
pub(super) type Key = [u8; KEY_BYTES];

pub(super) struct Leaf {
    pub(super) key: Key,
    pub(super) slot: u64,
}

// The kinds of node, named for the most children that they take.
/// Lists its labels in one u32, from the highest byte down.
const NODE_4: u8 = 0;
/// Lists its labels in two u64, likewise.
const NODE_16: u8 = 1;
/// Has a byte for each label in 32 u64, likewise: the child's position in Java's array, or [`NO_CHILD`].
const NODE_48: u8 = 2;
/// Has a bit for each label.
const NODE_256: u8 = 3;
const LEAF: u8 = 4;

const NO_CHILD: u8 = 0xFF;

/// Returns the leaves in the order of their keys, which are distinct.
pub(super) fn read(input: &mut Input) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    read_node(input, &[], &mut leaves)?;
    Ok(leaves)
}

/// All keys below the node start with `path`. Each level adds a byte to it, which bounds the recursion.
fn read_node(input: &mut Input, path: &[u8], leaves: &mut Vec<Leaf>) -> Result<()> {
    let kind = input.u8()?;
    let child_count = usize::from(input.u16()?);
    let prefix_len = usize::from(input.u8()?);
    let prefix = input.bytes(prefix_len)?;
    if kind == LEAF {
        let key: Key = input.array()?;
        if !key.starts_with(path) {
            return Err(malformed("a key is in the wrong place of its tree"));
        }
        leaves.push(Leaf { key, slot: input.u64()? });
        return Ok(());
    }

    if path.len() + prefix_len >= KEY_BYTES {
        return Err(malformed("its tree is deeper than a key is long"));
    }
    let labels = read_labels(input, kind, child_count)?;
    if labels.len() != child_count || !labels.is_sorted_by(|left, right| left < right) {
        return Err(malformed("a node's children are miscounted or out of order"));
    }
    for label in labels {
        read_node(input, &[path, prefix, &[label]].concat(), leaves)?;
    }
    Ok(())
}

fn read_labels(input: &mut Input, kind: u8, child_count: usize) -> Result<Vec<u8>> {
    Ok(match kind {
        NODE_4 => reverse_words(input.bytes(4)?).take(child_count).collect(),
        NODE_16 => reverse_words(input.bytes(16)?).take(child_count).collect(),
        NODE_48 => {
            let positions: Vec<u8> = reverse_words(input.bytes(256)?).collect();
            (0..=u8::MAX).filter(|&label| positions[usize::from(label)] != NO_CHILD).collect()
        }
        NODE_256 => {
            let bits = input.bytes(32)?;
            (0..=u8::MAX).filter(|&label| bits[usize::from(label / 8)] & (1 << (label % 8)) != 0).collect()
        }
        _ => return Err(malformed("a node is of an unknown kind")),
    })
}

/// Writes the tree that Java builds from keys that come in the order of their slots. `leaves` are in that of their keys.
pub(super) fn write(leaves: &[Leaf], bytes: &mut Vec<u8>) {
    write_node(leaves, 0, bytes);
}

/// The nodes above have spelled out `depth` bytes of the keys.
fn write_node(leaves: &[Leaf], depth: usize, bytes: &mut Vec<u8>) {
    let first = &leaves[0];
    let last = &leaves[leaves.len() - 1];
    let Some(fork) = (depth..KEY_BYTES).find(|&at| first.key[at] != last.key[at]) else {
        bytes.extend([LEAF, 0, 0, 0]);
        bytes.extend(first.key);
        bytes.extend(first.slot.to_le_bytes());
        return;
    };

    let children: Vec<&[Leaf]> = leaves.chunk_by(|left, right| left.key[fork] == right.key[fork]).collect();
    let labels: Vec<u8> = children.iter().map(|child| child[0].key[fork]).collect();
    let (kind, body) = match children.len() {
        ..=4 => (NODE_4, label_list(labels, 4)),
        5..=16 => (NODE_16, label_list(labels, 16)),
        17..=48 => (NODE_48, label_positions(&labels, &children)),
        _ => (NODE_256, label_bits(&labels)),
    };
    bytes.push(kind);
    bytes.extend((children.len() as u16).to_le_bytes());
    bytes.push((fork - depth) as u8);
    bytes.extend(&first.key[depth..fork]);
    bytes.extend(body);
    for child in children {
        write_node(child, fork + 1, bytes);
    }
}

fn label_list(mut labels: Vec<u8>, len: usize) -> Vec<u8> {
    labels.resize(len, 0);
    reverse_words(&labels).collect()
}

/// Java takes over the 16 oldest children from the smaller node, which kept them sorted, and appends the others.
fn label_positions(labels: &[u8], children: &[&[Leaf]]) -> Vec<u8> {
    let mut order: Vec<usize> = (0..children.len()).collect();
    order.sort_by_cached_key(|&child| children[child].iter().map(|leaf| leaf.slot).min());
    order[..16].sort_unstable();

    let mut positions = [NO_CHILD; 256];
    for (position, child) in order.into_iter().enumerate() {
        positions[usize::from(labels[child])] = position as u8;
    }
    reverse_words(&positions).collect()
}

fn label_bits(labels: &[u8]) -> Vec<u8> {
    let mut bits = vec![0; 32];
    for label in labels {
        bits[usize::from(label / 8)] |= 1 << (label % 8);
    }
    bits
}

/// Java packs bytes into words from the highest down, and then writes the words little-endian.
fn reverse_words(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.chunks(8).flat_map(|word| word.iter().rev().copied())
}
