//! An altered file gives an error or the right rows.

use fastrand::Rng;
use pagehop::ErrorKind;
use parquet::file::properties::WriterVersion;

use super::craft::Encryption;
use super::*;
use crate::support::craft::replace;
use crate::support::oracle::assert_same;
use crate::support::thrift::with_footer;
use crate::support::{assert_mentions, ids, matching, seeds, write};

fn flipped(file: &Bytes, at: u64) -> Bytes {
    let mut bytes = file.to_vec();
    bytes[at as usize] ^= 1;
    bytes.into()
}

#[test]
fn an_altered_page_or_header_is_an_error_with_its_place() {
    for layout in [indexed(100), unindexed(100)] {
        let file = Encrypted::new(&staff(400), layout, by_column(FooterMode::Encrypted));
        let page = file.pages(0, SALARY)[2].clone();
        for (at, what) in [(page.start + 20, "the page header"), (page.end - 100, "the page")] {
            let altered = flipped(&file.bytes, at);
            let error = read(&altered, &all_keys(), &matching("id = 250")).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt);
            assert_mentions(error, &format!(r#"column "salary", page 2: {what} cannot be decrypted"#));
            assert_eq!(open(&altered, &all_keys()).unwrap().verify().unwrap().len(), 1);
            assert_eq!(ids(&read(&altered, &all_keys(), &matching("id = 150")).unwrap()), [150]);
        }
    }
}

#[test]
fn pages_that_change_places_are_an_error() {
    for layout in [indexed(100), unindexed(100)] {
        let file = Encrypted::new(&staff(400), layout, by_column(FooterMode::Encrypted));
        let pages = file.pages(0, SALARY);
        let page_len = pages[1].end - pages[1].start;
        assert_eq!(pages[2].end - pages[2].start, page_len);
        let mut bytes = file.bytes.to_vec();
        bytes[pages[1].start as usize..pages[2].end as usize].rotate_left(page_len as usize);
        let error = read(&bytes.into(), &all_keys(), &matching("id = 150")).unwrap_err();
        assert_mentions(error, "page 1: the page header cannot be decrypted");
    }
}

#[test]
fn an_altered_index_is_ignored_and_reported() {
    let file = Encrypted::new(&staff(400), indexed(100), by_column(FooterMode::Encrypted));
    let chunk = file.metadata.row_group(0).column(SALARY);
    let cases = [
        (chunk.offset_index_range(), "the offset index cannot be decrypted"),
        (chunk.column_index_range(), "the column index cannot be decoded"),
    ];
    for (index, words) in cases {
        let altered = flipped(&file.bytes, index.unwrap().end - 20);
        assert_eq!(ids(&read(&altered, &all_keys(), &matching("salary = 2500")).unwrap()), [250]);
        assert_mentions(&open(&altered, &all_keys()).unwrap().verify().unwrap()[0], words);
    }
}

#[test]
fn an_altered_plaintext_footer_fails_its_signature() {
    let mut bytes = small(by_column(FooterMode::Plaintext)).to_vec();
    replace(&mut bytes, b"parquet-rs", b"parquet-xx");
    let altered = Bytes::from(bytes);
    assert_mentions(open(&altered, &all_keys()).unwrap_err(), "signature does not match");
    open(&altered, &Keys::new()).unwrap();
}

#[test]
fn a_plaintext_footer_without_its_algorithm_is_refused_if_authentication_is_required() {
    const ENCRYPTION_ALGORITHM: usize = 8;
    let signed = small(by_column(FooterMode::Plaintext));
    let unmarked = with_footer(&signed, |footer| footer.remove(ENCRYPTION_ALGORITHM));
    assert_eq!(read(&unmarked, &all_keys(), &only("salary")).unwrap_err().column(), Some("salary"));
    let error = open(&unmarked, &all_keys().require_authentication()).unwrap_err();
    assert_mentions(error, "the file is not encrypted");
}

#[test]
fn a_file_in_gcm_cannot_pass_for_one_in_ctr() {
    let mut bytes = small(uniform(FooterMode::Encrypted)).to_vec();
    let footer_len = u32::from_le_bytes(*bytes[bytes.len() - 8..].first_chunk().unwrap());
    let footer_start = bytes.len() - 8 - footer_len as usize;
    // The second byte announces which algorithm is chosen, and no tag covers it.
    assert_eq!(bytes[footer_start + 1], 0x1C);
    bytes[footer_start + 1] = 0x2C;
    assert_mentions(read(&bytes.into(), &footer_key(), &only("id")).unwrap_err(), "cannot be decrypted");
}

/// The file with up to three bytes changed. Half of the changes are near its end, where its metadata is.
fn mutated(random: &mut Rng, file: &Bytes) -> Bytes {
    let mut bytes = file.to_vec();
    for _ in 0..random.usize(1..4) {
        let first = if random.bool() { 0 } else { bytes.len() / 2 };
        let at = random.usize(first..bytes.len());
        let bit_flipped = bytes[at] ^ (1 << random.u8(..8));
        let any_byte = random.u8(..);
        bytes[at] = random.choice([0, 0xFF, bit_flipped, any_byte]).unwrap();
    }
    bytes.into()
}

/// A file to mutate, and whether its rows are beyond forging for a reader with these keys.
struct Subject {
    file: Bytes,
    keys: Keys,
    is_authenticated: bool,
}

fn subjects(rows: &RecordBatch) -> Vec<Subject> {
    let written = |layout, keys| Encrypted::new(rows, layout, keys).bytes;
    let with_blooms = indexed(20).set_bloom_filter_enabled(true).set_bloom_filter_max_ndv(100);
    let plain = write(rows, with_blooms.set_writer_version(WriterVersion::PARQUET_2_0));
    let gcm = Encryption { omits_bloom_lengths: true, ..Encryption::with_key(FOOTER_KEY) };
    let ctr = Encryption { has_ctr_pages: true, has_plain_levels: true, ..Encryption::with_key(FOOTER_KEY) };
    let column_keys = Keys::new().column("salary", SALARY_KEY).column("name", NAME_KEY);

    let authenticated = |file, keys| Subject { file, keys, is_authenticated: true };
    let forgeable = |file, keys| Subject { file, keys, is_authenticated: false };
    vec![
        authenticated(written(indexed(20), uniform(FooterMode::Encrypted)), footer_key()),
        // A plaintext footer may lose the field that marks its file as encrypted.
        authenticated(
            written(unindexed(20), uniform(FooterMode::Plaintext)),
            footer_key().require_authentication(),
        ),
        authenticated(gcm.apply(&plain), footer_key()),
        forgeable(ctr.apply(&plain), footer_key()),
        // Without the footer's key, whatever is made of the footer is believed.
        forgeable(written(indexed(20), by_column(FooterMode::Plaintext)), column_keys),
    ]
}

#[test]
fn mutated_files_never_panic_and_under_gcm_never_give_other_rows() {
    let rows = staff(60);
    let scans = [
        (ScanOptions::new().use_indexes(false), rows.clone()),
        (matching("salary = 430"), rows.slice(43, 1)),
    ];
    let subjects = subjects(&rows);
    let mut refused = 0;
    let mut accepted = 0;
    for seed in seeds(0..1000) {
        let random = &mut Rng::with_seed(seed);
        let subject = random.choice(&subjects).unwrap();
        let Ok(file) = open(&mutated(random, &subject.file), &subject.keys) else { continue };
        // Any of these calls may succeed or fail, so long as it returns.
        let _ = file.inspect();
        let _ = file.verify();
        for (options, expected) in &scans {
            let _ = file.explain(options);
            let Ok((found, _)) = try_scan(&file, options) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            if subject.is_authenticated {
                assert_same(&found, expected, &format!("seed {seed}"));
            }
        }
    }
    assert!(refused > 100, "{refused}");
    assert!(accepted > 100, "{accepted}");
}
