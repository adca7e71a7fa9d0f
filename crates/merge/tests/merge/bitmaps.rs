//! `rbm64` against bytes that Java's `Roaring64Bitmap` wrote.

use arrow_array::BinaryArray;
use arrow_array::cast::AsArray;
use pagehop_base::{ErrorKind, Result};

use crate::functions::try_fold;

const EMPTY: &str = "00";
/// 2^64 - 1, 7 and 9, added in that order.
const FIRST: &str = "010200000000000000000200000000ff0004000000000000000000010000000000000004000000ffffffffffff\
    000000000000000001000000fe02000000010201000000ffff0102020000000700090002000000000000000000000001000000";
/// 2^40, 9 and 8.
const SECOND: &str = "01020000000000000000020002000000000100040000000000000000000100000000000000040000000000010000\
    00000000000000000001000000fe0200000001020100000000000102020000000800090002000000000000000000000001000000";
const FIRST_OR_SECOND: &str = "010300000000000000000200000000ff0000020001000000010004000000000000000000010000\
    000000000004000000000001000000020000000000000004000000ffffffffffff000000000000000001000000fe03000000\
    010201000000ffff010203000000070008000900010201000000000003000000000000000000000002000000";
/// 10 to 999 as one run.
const RUN: &str = "01010000000000000004000000000000000000000000000000000001000000fe010000000100de03000001000a00dd03\
    01000000000000000000000000000000";
const RUN_OR_FIRST: &str = "010200000000000000000200000000ff0004000000000000000000000000000000000004000000ffffffffffff\
    010000000000000001000000fe020000000100e00300000200070000000900de03010201000000ffff02000000000000000000000001000000";
/// The members of [`FIRST`], after a vacant slot that a removal has left.
const FIRST_WITH_GAP: &str = "010200000000000000000200000000ff00040000050000000000000000000000020000000000\
    000004000000ffffffffffff010000000000000001000000fe0300000000010201000000ffff010202000000070009000200\
    0000000000000000000002000000";

fn decode(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

/// What Java writes for a bitmap of one member.
fn single(member: u64) -> Vec<u8> {
    [
        &decode("01010000000000000004000000"),
        &member.to_be_bytes()[..6],
        &decode("000000000000000001000000fe01000000010201000000"),
        &member.to_le_bytes()[..2],
        &decode("01000000000000000000000000000000"),
    ]
    .concat()
}

fn unite(bitmaps: impl IntoIterator<Item = Vec<u8>>) -> Result<Vec<u8>> {
    let bitmaps = BinaryArray::from_iter_values(bitmaps);
    let history = "+".repeat(bitmaps.iter().count());
    Ok(try_fold("rbm64", &history, bitmaps)?.as_binary::<i32>().value(0).to_vec())
}

/// Java's `Arrays.hashCode`.
fn java_hash(bytes: &[u8]) -> i32 {
    bytes.iter().fold(1, |hash: i32, &byte| hash.wrapping_mul(31).wrapping_add(byte.cast_signed().into()))
}

#[test]
fn a_union_has_the_bytes_of_javas() {
    for (older, newer, expected) in [
        (FIRST, SECOND, FIRST_OR_SECOND),
        (RUN, FIRST, RUN_OR_FIRST),
        (FIRST, EMPTY, FIRST),
        (EMPTY, RUN, RUN),
        (EMPTY, EMPTY, EMPTY),
    ] {
        assert_eq!(unite([older, newer].map(decode)).unwrap(), decode(expected), "{older} | {newer}");
    }
}

#[test]
fn nodes_and_containers_grow_as_javas_do() {
    const SCATTERING: u64 = 0x9E37_79B9_7F4A_7C15;
    for (count, step, len, hash) in [
        (5, SCATTERING, 185, -1_617_848_167),
        (17, SCATTERING, 738, 688_021_644),
        (40, SCATTERING, 1336, -913_727_602),
        (49, SCATTERING, 1358, -1_353_446_809),
        (300, SCATTERING, 8422, 1_324_677_938),
        (4200, 3, 8250, -1_494_658_641),
    ] {
        let united = unite((0..count).map(|at| single(step.wrapping_mul(at)))).unwrap();
        assert_eq!((united.len(), java_hash(&united)), (len, hash), "{count} members");
        assert_eq!(unite([united.clone(), united.clone()]).unwrap(), united, "{count} members, read again");
    }
}

#[test]
fn gaps_that_removals_left_are_closed() {
    assert_eq!(unite([FIRST_WITH_GAP, SECOND].map(decode)).unwrap(), decode(FIRST_OR_SECOND));
}

#[test]
fn damaged_bytes_are_an_error_or_another_valid_bitmap() {
    for valid in [FIRST_OR_SECOND, RUN_OR_FIRST].map(decode) {
        for at in 0..valid.len() {
            let cut_short = unite([valid[..at].to_vec(), decode(EMPTY)]);
            assert_eq!(cut_short.unwrap_err().kind(), ErrorKind::Corrupt, "{at} bytes");
            for byte in [0, 1, 2, 3, 4, 0x7F, 0xFF] {
                let mut damaged = valid.clone();
                damaged[at] = byte;
                match unite([damaged, decode(FIRST)]) {
                    Ok(united) => assert_eq!(unite([united.clone(), decode(EMPTY)]).unwrap(), united),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Corrupt, "{byte} at {at}"),
                }
            }
        }
    }
}

#[test]
fn an_error_says_what_is_wrong() {
    let endless_nodes = format!("010100000000000000{}", "0001000000000000".repeat(100_000));
    for (hex, reason) in [
        (endless_nodes, "deeper than a key is long"),
        (FIRST.replace("ffffffffffff00", "ffffffffffff01"), "no container of its own"),
        (FIRST.replace("ffffffffffff", "01ffffffffff"), "in the wrong place"),
        (FIRST.replace("07000900", "09000700"), "members are out of order"),
        (FIRST.replace("010201000000", "0102ffffffff"), "ends too early"),
        (RUN.replace("0a00dd03", "0a00ffff"), "runs overlap or pass its end"),
    ] {
        let error = unite([decode(&hex), decode(EMPTY)]).unwrap_err().to_string();
        assert!(error.contains("`rbm64`") && error.contains(reason), "{error}");
    }
}
