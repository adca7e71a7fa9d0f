//! The three readers on pages made by hand: in the orders that a scan calls them, and in those that it never does.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use fastrand::Rng;
use pagehop_base::{ErrorKind, Result};
use pagehop_codec::Codec;
use pagehop_page_reader::{Encoding, Page, PageHeader, PageKind};
use pagehop_predicate::{Key, ValueSet};
use pagehop_row_ranges::{GroupRow, Mask};

use crate::collect::collector::Collector;
use crate::cpu::{Cpu, SimdLevel};
use crate::dictionary::Dictionary;
use crate::filter::matcher::Matcher;
use crate::filter::tester::Tester;
use crate::leaf::{Leaf, Physical};
use crate::measure::{Measurer, SizeBound};
use crate::page::DataPage;
use crate::scratch::Scratch;
use crate::wanted::WantedRows;

const LONG: &str = "a string that is too long for a view";

fn cpu() -> Cpu {
    Cpu::at_most(SimdLevel::Avx512)
}

/// A required column of text.
fn text() -> Leaf {
    Leaf {
        physical: Physical::ByteArray,
        data_type: DataType::Utf8View,
        max_definition: 0,
        max_repetition: 0,
        slot_definition: 0,
        signed_intervals: false,
        calendar: crate::Calendar::Gregorian,
    }
}

fn stored_page(kind: PageKind, encoding: Encoding, entries: usize, body: Vec<u8>) -> Page {
    let len = body.len();
    let header = PageHeader {
        kind,
        encoding,
        entries,
        header_len: 0,
        stored_len: len,
        uncompressed_len: len,
        checksum: None,
    };
    Page::new(header, &body.into(), Codec::Uncompressed).unwrap()
}

/// A V1 page that claims to be its chunk's first.
fn data_page(leaf: &Leaf, encoding: Encoding, entries: usize, body: Vec<u8>) -> DataPage {
    let kind = PageKind::DataV1 { repetition: Encoding::Rle, definition: Encoding::Rle };
    let page = stored_page(kind, encoding, entries, body);
    DataPage::new(page, 0, GroupRow(0), leaf, &mut Scratch::new(cpu())).unwrap()
}

fn plain(strings: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for string in strings {
        bytes.extend((string.as_ref().len() as u32).to_le_bytes());
        bytes.extend(string.as_ref());
    }
    bytes
}

fn plain_page(strings: &[impl AsRef<[u8]>]) -> DataPage {
    data_page(&text(), Encoding::Plain, strings.len(), plain(strings))
}

fn dictionary(strings: &[&str]) -> Dictionary {
    let page = stored_page(PageKind::Dictionary, Encoding::Plain, strings.len(), plain(strings));
    Dictionary::new(page, Physical::ByteArray, false).unwrap()
}

/// Numbers of up to eight bits, each in a run of its own.
fn runs(numbers: &[u8]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| [2, number]).collect()
}

fn coded_page(codes: &[u8]) -> DataPage {
    data_page(&text(), Encoding::Dictionary, codes.len(), [vec![8], runs(codes)].concat())
}

fn v1_levels(levels: &[u8]) -> Vec<u8> {
    [(2 * levels.len() as u32).to_le_bytes().to_vec(), runs(levels)].concat()
}

fn varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// `DELTA_BINARY_PACKED`, in blocks of one miniblock of eight 32-bit differences.
fn delta(values: &[u32]) -> Vec<u8> {
    let mut out = vec![8, 1];
    varint(values.len() as u64, &mut out);
    varint(u64::from(values[0]) << 1, &mut out);
    let mut differences: Vec<u32> = values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect();
    differences.resize(differences.len().next_multiple_of(8), 0);
    for block in differences.chunks(8) {
        out.extend([0, 32]);
        out.extend(block.iter().flat_map(|difference| difference.to_le_bytes()));
    }
    out
}

/// `count` copies of `string`, of which `DELTA_BYTE_ARRAY` stores only the first.
fn prefixed_page(string: &str, count: usize) -> DataPage {
    let mut prefixes = vec![string.len() as u32; count];
    prefixes[0] = 0;
    let mut suffixes = vec![0; count];
    suffixes[0] = string.len() as u32;
    let body = [delta(&prefixes), delta(&suffixes), string.into()].concat();
    data_page(&text(), Encoding::DeltaByteArray, count, body)
}

/// A mask from its bits, as in `"0110"`.
fn mask(bits: &str) -> Mask {
    bits.chars().map(|bit| bit == '1').collect()
}

fn rows(mask: &Mask) -> WantedRows<'_> {
    WantedRows { first: GroupRow(0), mask }
}

fn collect(collector: &mut Collector, page: &mut DataPage, wanted: &str) -> Result<()> {
    collector.collect(page, rows(&mask(wanted)), &mut Scratch::new(cpu()))
}

/// The strings of an array, which must be valid.
fn strings(array: &ArrayRef) -> Vec<String> {
    array.to_data().validate_full().unwrap();
    array.as_string_view().iter().map(|string| string.unwrap().to_owned()).collect()
}

fn finish(collector: &mut Collector) -> Vec<String> {
    strings(&collector.finish().unwrap().0)
}

/// The set of exactly these keys.
pub(crate) fn set_of(keys: impl IntoIterator<Item = Key>) -> ValueSet {
    let all_but = |key| ValueSet::union([ValueSet::above(&key), ValueSet::at_least(key).complement()]);
    ValueSet::union(keys.into_iter().map(|key| all_but(key).complement()))
}

fn tester_of_at_least(least: &str) -> Tester {
    let values = ValueSet::at_least(Key::Bytes(least.into()));
    Tester::new(cpu(), Arc::new(Matcher::new(text(), 0, &values, false).unwrap()))
}

fn test_all(tester: &mut Tester, page: &mut DataPage) -> Result<Mask> {
    let all = Mask::filled(true, page.header().entries);
    let mut passed = all.clone();
    tester.test(page, rows(&all), &mut passed, &mut Scratch::new(cpu()))?;
    Ok(passed)
}

fn measure(measurer: &mut Measurer, page: &mut DataPage, wanted: &str) -> Vec<u64> {
    let mut sizes = Vec::new();
    measurer.measure(page, rows(&mask(wanted)), &mut sizes, &mut Scratch::new(cpu())).unwrap();
    sizes
}

#[test]
fn a_collector_keeps_its_dictionary_and_refuses_another() {
    let mut collector = Collector::new(cpu(), text()).unwrap();
    let own = dictionary(&[LONG]);
    collector.set_dictionary(&own).unwrap();
    collector.set_dictionary(&own.clone()).unwrap();
    drop(own);
    collect(&mut collector, &mut coded_page(&[0]), "1").unwrap();

    // With this one in its place, the view above would point into a buffer that the array lacks.
    let error = collector.set_dictionary(&dictionary(&["a", "b"])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    collect(&mut collector, &mut coded_page(&[0]), "1").unwrap();
    assert_eq!(finish(&mut collector), [LONG, LONG]);
}

#[test]
fn a_tester_refuses_another_dictionary() {
    let mut tester = tester_of_at_least("m");
    tester.set_dictionary(&dictionary(&["a", "z"])).unwrap();
    assert_eq!(test_all(&mut tester, &mut coded_page(&[0, 1])).unwrap(), mask("01"));
    assert!(tester.set_dictionary(&dictionary(&["z", "a"])).is_err());
    assert_eq!(test_all(&mut tester, &mut coded_page(&[1, 0])).unwrap(), mask("10"));
}

#[test]
fn a_dictionary_or_page_of_another_column_is_refused() {
    let numbers = Leaf { physical: Physical::Int32, data_type: DataType::Int32, ..text() };
    let error = Collector::new(cpu(), numbers).unwrap().set_dictionary(&dictionary(&["a"])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);

    let mut optional = Collector::new(cpu(), Leaf { max_definition: 1, ..text() }).unwrap();
    let error = collect(&mut optional, &mut plain_page(&["a"]), "1").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}

#[test]
fn a_position_in_one_page_is_not_used_in_another_of_the_same_ordinal_and_length() {
    let mut collector = Collector::new(cpu(), text()).unwrap();
    collect(&mut collector, &mut plain_page(&["", "abcdef"]), "10").unwrap();
    // Where the first page has its second string, this one has bytes that would read as "x".
    collect(&mut collector, &mut plain_page(&["\x01\0\0\0x", "y"]), "01").unwrap();
    assert_eq!(finish(&mut collector), ["", "y"]);
}

#[test]
fn earlier_rows_of_a_page_can_be_read_after_later_ones() {
    let mut collector = Collector::new(cpu(), text()).unwrap();
    let mut page = plain_page(&["a", "b", "c"]);
    collect(&mut collector, &mut page, "001").unwrap();
    page.release_decompressed();
    collect(&mut collector, &mut page, "110").unwrap();
    assert_eq!(finish(&mut collector), ["c", "a", "b"]);
}

#[test]
fn a_collector_that_has_failed_gives_no_array() {
    let mut collector = Collector::new(cpu(), text()).unwrap();
    let error = collect(&mut collector, &mut plain_page(&[b"\xFF"]), "1").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(collect(&mut collector, &mut plain_page(&["a"]), "1").is_err());
    assert!(collector.finish().is_err());
}

#[test]
fn calls_in_any_order_give_the_rows_asked_for_or_an_error() {
    let entries = [[LONG, "é"], ["b", "another string that needs a buffer"]];
    let dictionaries = entries.map(|entries| dictionary(&entries));
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let mut pages = [coded_page(&[1, 0, 1]), plain_page(&["x", LONG, "y"]), prefixed_page(LONG, 3)];
        let mut collector = Collector::new(cpu(), text()).unwrap();
        let mut own = None;
        let mut expected = Vec::new();
        for _ in 0..12 {
            let index = random.usize(..5);
            if index == 3 {
                let offered = random.usize(..2);
                let is_taken = collector.set_dictionary(&dictionaries[offered]).is_ok();
                assert_eq!(is_taken, offered == *own.get_or_insert(offered), "seed {seed}");
                continue;
            }
            if index == 4 {
                assert_eq!(finish(&mut collector), std::mem::take(&mut expected), "seed {seed}");
                continue;
            }
            let wanted = random.choice(["100", "010", "011", "101", "111"]).unwrap();
            let outcome = collect(&mut collector, &mut pages[index], wanted);
            let values = match (index, own) {
                (0, None) => {
                    assert!(outcome.is_err() && collector.finish().is_err(), "seed {seed}");
                    break;
                }
                (0, Some(own)) => [1, 0, 1].map(|code| entries[own][code]),
                (1, _) => ["x", LONG, "y"],
                _ => [LONG; 3],
            };
            outcome.unwrap();
            expected.extend(mask(wanted).ones().map(|row| values[row]));
        }
    }
}

#[test]
fn a_batch_with_keys_turns_into_values_at_a_page_without_codes() {
    let mut collector = Collector::new(cpu(), text()).unwrap().with_keys();
    collector.set_dictionary(&dictionary(&["a", LONG])).unwrap();
    collect(&mut collector, &mut coded_page(&[1, 0]), "11").unwrap();
    let (array, _) = collector.finish().unwrap();
    assert_eq!(array.as_dictionary::<Int32Type>().keys().values(), &[1, 0]);

    collect(&mut collector, &mut coded_page(&[1]), "1").unwrap();
    collect(&mut collector, &mut plain_page(&["b"]), "1").unwrap();
    assert_eq!(finish(&mut collector), [LONG, "b"]);
}

#[test]
fn a_code_beyond_the_dictionary_is_corrupt() {
    let mut collector = Collector::new(cpu(), text()).unwrap();
    collector.set_dictionary(&dictionary(&["a", "b"])).unwrap();
    let error = collect(&mut collector, &mut coded_page(&[0, 2]), "11").unwrap_err();
    assert_eq!(error.to_string(), "code 2 is beyond the dictionary's 2 entries");
}

#[test]
fn delta_values_wrap_and_can_be_skipped_to() {
    let leaf = Leaf { physical: Physical::Int32, data_type: DataType::Int32, ..text() };
    let values: Vec<u32> = (0..20).map(|index| 0x3456_789A_u32.wrapping_mul(index)).collect();
    let mut page = data_page(&leaf, Encoding::DeltaBinaryPacked, 20, delta(&values));
    let mut collector = Collector::new(cpu(), leaf).unwrap();
    collect(&mut collector, &mut page, "00000000001000000001").unwrap();
    let (array, _) = collector.finish().unwrap();
    assert_eq!(array.as_primitive::<Int32Type>().values(), &[values[10] as i32, values[19] as i32]);
}

#[test]
fn a_filter_expands_long_prefixes_a_few_at_a_time() {
    // Expanded at once, these would exceed the limit of 2 GiB.
    let mut page = prefixed_page(&"x".repeat(600_000), 4096);
    assert_eq!(test_all(&mut tester_of_at_least("m"), &mut page).unwrap().count(), 4096);
}

#[test]
fn strings_count_at_their_full_length_however_they_are_stored() {
    let long = 16 + LONG.len() as u64;
    let mut measurer = Measurer::new(text(), &DataType::Utf8);
    measurer.set_dictionary(&dictionary(&["a", LONG])).unwrap();
    let mut scratch = Scratch::new(cpu());

    let mut page = coded_page(&[1, 0, 0, 1]);
    assert_eq!(measurer.bound(&mut page, &mut scratch).unwrap(), SizeBound { per_row: long, shared: 0 });
    assert_eq!(measure(&mut measurer, &mut page, "1011"), [long, 17, long]);

    let mut page = plain_page(&[LONG, "", "ab"]);
    assert!(measurer.bound(&mut page, &mut scratch).unwrap().of_rows(2) >= long + 18);
    assert_eq!(measure(&mut measurer, &mut page, "101"), [long, 18]);

    let mut page = prefixed_page(LONG, 100);
    assert_eq!(measurer.bound(&mut page, &mut scratch).unwrap().per_row, long);
    assert_eq!(measure(&mut measurer, &mut page, &"1".repeat(100)), [long; 100]);
}

#[test]
fn a_list_counts_its_offset_its_slots_and_its_strings() {
    let leaf = Leaf { max_definition: 3, max_repetition: 1, slot_definition: 2, ..text() };
    // The rows are ["abc", null], null, ["unwanted"], [] and ["de"].
    let body =
        [v1_levels(&[0, 1, 0, 0, 0, 0]), v1_levels(&[3, 2, 0, 3, 1, 3]), plain(&["abc", "unwanted", "de"])];
    let mut page = data_page(&leaf, Encoding::Plain, 6, body.concat());
    let mut measurer = Measurer::new(leaf.clone(), &DataType::Utf8View);
    assert_eq!(measure(&mut measurer, &mut page, "11011"), [4 + 2 * 16 + 3, 4, 4, 4 + 16 + 2]);

    let mut padded = Measurer::new(leaf, &DataType::Utf8View).within_fixed_size_lists(10);
    assert_eq!(measure(&mut padded, &mut page, "01000"), [4 + 10 * 16]);
}
