//! The encrypted files of apache/parquet-testing, which C++ and Java wrote, with their published keys.
//!
//! They are looked for in `PAGEHOP_PARQUET_TESTING`, which is that repository's `data` folder, or else in
//! `../shared/parquet-testing`. A test whose files are not there says so and passes.

use std::path::{Path, PathBuf};
use std::{env, fs};

use aes_gcm::{AeadInOut, Aes128Gcm, KeyInit};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type, Time32MillisecondType};
use arrow_schema::TimeUnit;
use base64::prelude::{BASE64_STANDARD, Engine};
use pagehop::{SkipReason, col};
use serde_json::Value;

use super::*;
use crate::support::assert_mentions;

fn find(name: &str) -> Option<PathBuf> {
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/parquet-testing");
    let path = env::var_os("PAGEHOP_PARQUET_TESTING").map_or(shared, PathBuf::from).join(name);
    if !path.exists() {
        println!("SKIPPED: there is no {}", path.display());
        return None;
    }
    Some(path)
}

fn open_published(folder: &Path, name: &str, keys: Keys) -> ParquetFile {
    let path = folder.join(format!("{name}.parquet.encrypted"));
    let file = ParquetFile::open_in(&storage_with(keys), path.as_path()).wait().unwrap();
    let errors = file.verify().unwrap();
    assert!(errors.is_empty(), "{errors:?}");
    file
}

fn key_of_128_bits(id: &[u8]) -> Option<Vec<u8>> {
    match id {
        b"kf" => Some("0123456789012345".into()),
        b"kc1" => Some("1234567890123450".into()),
        b"kc2" => Some("1234567890123451".into()),
        _ => None,
    }
}

fn key_of_256_bits(id: &[u8]) -> Option<Vec<u8>> {
    match id {
        b"kf" => Some("01234567890123456789012345678901".into()),
        [b'k', b'c', digit] => Some([&b"1234567890123456789012345678901"[..], &[digit + 1]].concat()),
        _ => None,
    }
}

fn retrieving(key_of: fn(&[u8]) -> Option<Vec<u8>>) -> Keys {
    Keys::new().retriever(move |request| Ok(key_of(request.metadata)))
}

/// Most of the files have the same 50 rows.
fn check_rows(file: &ParquetFile) {
    let options = ScanOptions::new().int96_unit(TimeUnit::Second);
    let (rows, _) = try_scan(file, &options).unwrap();
    assert_eq!(rows.num_rows(), 50);
    for row in 0..50 {
        let is_even = row % 2 == 0;
        assert_eq!(rows["boolean_field"].as_boolean().value(row), is_even);
        assert_eq!(rows["int32_field"].as_primitive::<Time32MillisecondType>().value(row), row as i32);
        assert_eq!(rows["float_field"].as_primitive::<Float32Type>().value(row), row as f32 * 1.1);
        assert_eq!(rows["double_field"].as_primitive::<Float64Type>().value(row), row as f64 * 1.111_111_1);
        assert_eq!(rows["flba_field"].as_fixed_size_binary().value(row), [row as u8; 10]);
        assert_eq!(rows["ba_field"].is_valid(row), is_even);

        let list = rows["int64_field"].as_list::<i32>().value(row);
        let expected = [2 * row, 2 * row + 1].map(|number| number as i64 * 1_000_000_000_000);
        assert_eq!(list.as_primitive::<Int64Type>().values(), &expected);
    }
    let (filtered, _) = try_scan(file, &options.filter(col("double_field").gt(50))).unwrap();
    assert_eq!(filtered, rows.slice(46, 4));
}

#[test]
#[ignore = "needs the files of parquet-testing"]
fn files_with_keys_of_128_bits() {
    let Some(folder) = find("") else { return };
    let keys = retrieving(key_of_128_bits);
    for name in [
        "uniform_encryption",
        "encrypt_columns_plaintext_footer",
        "encrypt_columns_and_footer",
        "encrypt_columns_and_footer_aad",
        "encrypt_columns_and_footer_ctr",
    ] {
        check_rows(&open_published(&folder, name, keys.clone()));
    }
    for name in ["encrypt_columns_and_footer_aad", "encrypt_columns_and_footer_disable_aad_storage"] {
        check_rows(&open_published(&folder, name, keys.clone().aad_prefix("tester")));
    }

    let keyless =
        ParquetFile::open(folder.join("encrypt_columns_plaintext_footer.parquet.encrypted")).unwrap();
    assert_eq!(try_scan(&keyless, &only("int32_field")).unwrap().0.num_rows(), 50);
    assert_mentions(try_scan(&keyless, &only("float_field")).unwrap_err(), "the column is encrypted");
}

#[test]
#[ignore = "needs the files of parquet-testing"]
fn the_file_with_bloom_filters() {
    let Some(folder) = find("") else { return };
    let file =
        open_published(&folder, "encrypt_columns_and_footer_bloom_filter", retrieving(key_of_128_bits));
    let (rows, _) = try_scan(&file, &ScanOptions::new()).unwrap();
    assert_eq!(rows.num_rows(), 2000);
    for row in 0..2000 {
        assert_eq!(rows["double_field"].as_primitive::<Float64Type>().value(row), row as f64 + 0.5);
        assert_eq!(rows["float_field"].as_primitive::<Float32Type>().value(row), row as f32 + 0.25);
        assert_eq!(rows["int32_field"].as_primitive::<Int32Type>().value(row), row as i32);
    }
    let scan =
        |value: f64| try_scan(&file, &ScanOptions::new().filter(col("double_field").eq(value))).unwrap();
    assert_eq!(scan(1500.5).0, rows.slice(1500, 1));
    assert_eq!(scan(1500.75).1.row_groups_skipped.by(SkipReason::BloomFilter), 1);
}

#[test]
#[ignore = "needs the files of parquet-testing"]
fn files_with_keys_of_256_bits() {
    let Some(folder) = find("aes256") else { return };
    let keys = retrieving(key_of_256_bits);
    for name in [
        "uniform_encryption",
        "encrypt_columns_plaintext_footer",
        "encrypt_columns_and_footer",
        "encrypt_columns_and_footer_ctr",
    ] {
        check_rows(&open_published(&folder, name, keys.clone()));
    }
    let with_prefix = keys.aad_prefix("tester");
    check_rows(&open_published(&folder, "encrypt_columns_and_footer_disable_aad_storage", with_prefix));
}

/// A key as parquet-java's key tools wrap it: a nonce, the ciphertext and a tag.
fn unwrap_key(wrapped: &[u8], key: &[u8], aad: &[u8]) -> Vec<u8> {
    let (nonce, rest) = wrapped.split_first_chunk::<12>().unwrap();
    let (ciphertext, tag) = rest.split_last_chunk::<16>().unwrap();
    let mut text = ciphertext.to_vec();
    let cipher = Aes128Gcm::new_from_slice(key).unwrap();
    cipher.decrypt_inout_detached(nonce.into(), aad, text.as_mut_slice().into(), tag.into()).unwrap();
    text
}

/// A master key wraps a second key, which wraps the data's.
fn data_key(material: &Value) -> Vec<u8> {
    let decoded = |name: &str| BASE64_STANDARD.decode(material[name].as_str().unwrap()).unwrap();
    let master_id = material["masterKeyID"].as_str().unwrap().as_bytes();
    let second_key = unwrap_key(&decoded("wrappedKEK"), &key_of_128_bits(master_id).unwrap(), master_id);
    unwrap_key(&decoded("wrappedDEK"), &second_key, &decoded("keyEncryptionKeyID"))
}

#[test]
#[ignore = "needs the files of parquet-testing"]
fn the_file_with_external_key_material() {
    let Some(path) = find("_KEY_MATERIAL_FOR_external_key_material_java.parquet.encrypted.json") else {
        return;
    };
    let materials: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let keys = Keys::new().retriever(move |request| {
        let metadata: Value = serde_json::from_slice(request.metadata)?;
        let material = &materials[metadata["keyReference"].as_str().unwrap()];
        Ok(Some(data_key(&serde_json::from_str(material.as_str().unwrap())?)))
    });
    let file = open_published(path.parent().unwrap(), "external_key_material_java", keys);
    let (rows, _) = try_scan(&file, &ScanOptions::new()).unwrap();
    assert_eq!(rows.num_rows(), 100);
    for row in 0..100 {
        assert_eq!(rows["integers"].as_primitive::<Int32Type>().value(row), row as i32);
        let letter = char::from(b'a' + (row % 10) as u8);
        assert_eq!(rows["strings"].as_string_view().value(row), format!("{letter}{row}"));
    }
}
