//! What `parquet` cannot write: CTR, keys of 192 bits, bloom filters and parquet-java's V2 pages.

use pagehop::{ErrorKind, SkipReason};
use parquet::basic::Compression;
use parquet::file::properties::WriterVersion;

use super::craft::Encryption;
use super::*;
use crate::support::oracle::{assert_same, keep, read_all};
use crate::support::recording::record_with;
use crate::support::{assert_mentions, ids, matching, random, seeds, write};

const KEY_OF_192_BITS: &[u8; 24] = b"a key that has 192 bits.";
const KEYS: [&[u8]; 3] = [FOOTER_KEY, KEY_OF_192_BITS, NAME_KEY];

#[test]
fn both_algorithms_jump_with_keys_of_every_length() {
    let rows = staff(2000);
    let plain = write(&rows, indexed(100).set_compression(Compression::SNAPPY));
    for key in KEYS {
        for has_ctr_pages in [false, true] {
            let file = Encryption { has_ctr_pages, ..Encryption::with_key(key) }.apply(&plain);
            let keys = Keys::new().footer(key);
            let scan = record_with(&file, &keys, None, &matching("salary = 12340"));
            assert_same(&scan.rows, &rows.slice(1234, 1), "");
            assert_eq!(scan.metrics.pages_read, 3);
            assert_eq!(scan.metrics.pages_skipped.total(), 57);
            assert!(open(&file, &keys).unwrap().verify().unwrap().is_empty());
        }
    }
}

#[test]
fn random_files_read_as_they_do_in_the_clear() {
    for seed in seeds(0..40) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let plain = random::file(random, 300);
        let encryption = Encryption {
            key: random.choice(KEYS).unwrap(),
            has_ctr_pages: random.bool(),
            has_plain_levels: random.bool(),
            omits_bloom_lengths: random.bool(),
        };
        let file = open(&encryption.apply(&plain), &Keys::new().footer(encryption.key)).unwrap();
        let start = random.usize(..200);
        let wanted = [start..start + 9, start + 60..start + 70];
        let options = ScanOptions::new().rows(wanted.clone().map(|rows| rows.start as u64..rows.end as u64));
        let expected = keep(&read_all(&plain), |row| wanted.iter().any(|rows| rows.contains(&row)));
        let (rows, metrics) = try_scan(&file, &options.use_indexes(random.bool())).unwrap();
        assert_same(&rows, &expected, &format!("seed {seed}"));
        assert_eq!(metrics.indexes_rejected, 0, "seed {seed}");
        assert!(file.verify().unwrap().is_empty(), "seed {seed}");
    }
}

#[test]
fn a_bloom_filter_rules_out_a_row_group() {
    let plain = write(&staff(1000), indexed(100).set_column_bloom_filter_enabled("salary".into(), true));
    for omits_bloom_lengths in [false, true] {
        let file = Encryption { omits_bloom_lengths, ..Encryption::with_key(FOOTER_KEY) }.apply(&plain);
        let absent = record_with(&file, &footer_key(), None, &matching("salary = 4205"));
        assert_eq!(absent.metrics.row_groups_skipped.by(SkipReason::BloomFilter), 1);
        assert_eq!(absent.metrics.pages_read, 0);

        let present = record_with(&file, &footer_key(), None, &matching("salary = 4200"));
        assert_eq!(ids(&present.rows), [420]);
    }
}

#[test]
fn the_levels_of_a_v2_page_may_lie_before_its_module() {
    let rows = staff(400);
    let plain = write(&rows, indexed(100).set_writer_version(WriterVersion::PARQUET_2_0));
    let file = Encryption { has_plain_levels: true, ..Encryption::with_key(FOOTER_KEY) }.apply(&plain);
    assert_same(&read(&file, &footer_key(), &ScanOptions::new()).unwrap(), &rows, "");

    let error = read(&file, &footer_key().require_authentication(), &only("name")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_mentions(error, "levels are not encrypted");
}

#[test]
fn what_anyone_could_forge_is_refused_on_request() {
    let strict = || all_keys().require_authentication();
    let cause = |file: &Bytes, keys: Keys| read(file, &keys, &ScanOptions::new()).unwrap_err();
    let plain = write(&staff(400), indexed(100));
    assert_mentions(cause(&plain, strict()), "the file is not encrypted");

    let ctr = Encryption { has_ctr_pages: true, ..Encryption::with_key(FOOTER_KEY) }.apply(&plain);
    assert_mentions(cause(&ctr, strict()), "AES_GCM_CTR_V1");

    let signed = small(by_column(FooterMode::Plaintext));
    let without_footer_key = Keys::new().column("name", NAME_KEY).require_authentication();
    assert_mentions(cause(&signed, without_footer_key), "the footer is signed, and its key is missing");
    assert_mentions(cause(&signed, strict()), r#"column "id": authentication is required"#);
    read(&signed, &strict(), &only("salary")).unwrap();
    read(&plain, &all_keys(), &ScanOptions::new()).unwrap();
}
