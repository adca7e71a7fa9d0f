//! What the targets for the value decoders share.

mod paimon;

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use pagehop_base::Result;
use pagehop_codec::Codec;
use pagehop_decode::{
    Collector, Cpu, DataPage, Dictionary, Leaf, Matcher, Measurer, Physical, Scratch, SimdLevel, Tester,
    WantedRows,
};
use pagehop_page_reader::{Encoding, Page, PageHeader, PageKind};
use pagehop_predicate::{Key, ValueSet};
use pagehop_row_ranges::{GroupRow, Mask};

pub use self::paimon::PAIMON_TYPES;

const TYPES: [(Physical, DataType); 14] = [
    (Physical::Boolean, DataType::Boolean),
    (Physical::Int32, DataType::Int32),
    (Physical::Int32, DataType::Int16),
    (Physical::Int64, DataType::Int64),
    (Physical::Int64, DataType::Decimal128(18, 0)),
    (Physical::Int96, DataType::Timestamp(TimeUnit::Second, None)),
    (Physical::Float, DataType::Float32),
    (Physical::Double, DataType::Float64),
    (Physical::ByteArray, DataType::Utf8View),
    (Physical::ByteArray, DataType::Binary),
    (Physical::ByteArray, DataType::Decimal256(76, 0)),
    (Physical::Fixed(3), DataType::FixedSizeBinary(3)),
    (Physical::Fixed(7), DataType::Decimal128(16, 0)),
    (Physical::Fixed(12), DataType::Interval(IntervalUnit::MonthDayNano)),
];

/// A page to decode, with all that its decoding depends on.
struct Case {
    leaf: Leaf,
    page: Page,
    dictionary: Option<Dictionary>,
    passes_null: bool,
}

/// Takes `input` for a few settings, a dictionary and a V1 page. If the page decodes whole with the
/// portable kernels, a selection from it with the vector kernels must give the same values.
pub fn decode_page(encodings: &[Encoding], input: &[u8]) -> Option<()> {
    let (&[kind, levels, low, high, choice, density, dictionary_entries, dictionary_len], rest) =
        input.split_first_chunk()?;
    let (dictionary, body) = rest.split_at_checked(dictionary_len.into())?;
    let (physical, data_type) = TYPES[usize::from(kind) % TYPES.len()].clone();
    let max_definition = levels % 4;
    let max_repetition = (levels / 4 % 3).min(max_definition);
    let level_encoding = if levels < 224 { Encoding::Rle } else { Encoding::BitPacked };
    let kind = PageKind::DataV1 { repetition: level_encoding, definition: level_encoding };
    let encoding = encodings[usize::from(choice) % encodings.len()];
    let entries = usize::from(u16::from_le_bytes([low, high % 16]));
    let dictionary = page(PageKind::Dictionary, Encoding::Plain, dictionary_entries.into(), dictionary);
    let is_lookup = choice >= 128;
    let case = Case {
        leaf: Leaf {
            physical,
            data_type,
            max_definition,
            max_repetition,
            slot_definition: 0,
            signed_intervals: false,
            calendar: pagehop_decode::Calendar::Gregorian,
        },
        page: page(kind, encoding, entries, body),
        dictionary: Dictionary::new(dictionary, physical, is_lookup).ok(),
        passes_null: choice % 2 == 0,
    };

    let mut random = fastrand::Rng::with_seed(choice.into());
    let part = case.read(SimdLevel::ALL[usize::from(choice / 4) % 3], || random.u8(..) <= density);
    let (whole, _) = case.read(SimdLevel::Portable, || true).ok()?;
    // The dictionary may hold a bad entry, which only the first reader to prepare it all comes upon.
    let (part, mask) = if encoding == Encoding::Dictionary { part.ok()? } else { part.unwrap() };
    if max_repetition == 0 {
        let keep: BooleanArray = (0..mask.len()).map(|row| Some(mask.get(row))).collect();
        assert_eq!(&part, &arrow_select::filter::filter(&whole, &keep).unwrap());
    }
    Some(())
}

impl Case {
    /// Runs all three readers on the rows that `keep` picks. Gives the collected array and those rows.
    fn read(&self, level: SimdLevel, mut keep: impl FnMut() -> bool) -> Result<(ArrayRef, Mask)> {
        let cpu = Cpu::at_most(level);
        let leaf = &self.leaf;
        let scratch = &mut Scratch::new(cpu);
        let page = &mut DataPage::new(self.page.clone(), 0, GroupRow(0), leaf, scratch)?;
        let mask: Mask = (0..page.rows().end.0).map(|_| keep()).collect();
        let rows = WantedRows { first: GroupRow(0), mask: &mask };

        let values = ValueSet::at_least(Key::int(1));
        let matcher = Matcher::new(leaf.clone(), leaf.max_definition, &values, self.passes_null)?;
        let mut tester = Tester::new(cpu, Arc::new(matcher));
        let mut measurer = Measurer::new(leaf.clone(), &leaf.data_type);
        let mut collector = Collector::new(cpu, leaf.clone())?.with_levels();
        if let Some(dictionary) = &self.dictionary {
            tester.set_dictionary(dictionary)?;
            measurer.set_dictionary(dictionary)?;
            collector.set_dictionary(dictionary)?;
        }

        collector.collect(page, rows, scratch)?;
        if leaf.max_repetition == 0 {
            // An error is a fine answer to a damaged page. Only a panic is not.
            let _ = tester.test(page, rows, &mut mask.clone(), scratch);
        }
        let mut sizes = Vec::new();
        measurer.measure(page, rows, &mut sizes, scratch)?;
        assert_eq!(sizes.len(), mask.count());
        if let Ok(bound) = measurer.bound(page, scratch) {
            assert!(sizes.iter().sum::<u64>() <= bound.of_rows(sizes.len()));
        }
        let (array, _) = collector.finish()?;
        Ok((array, mask))
    }
}

fn page(kind: PageKind, encoding: Encoding, entries: usize, body: &[u8]) -> Page {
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
    Page::new(header, &body.to_vec().into(), Codec::Uncompressed).unwrap()
}
