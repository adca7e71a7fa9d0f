//! Manifests, their lists and index manifests in ORC and Parquet, which older releases wrote.

use std::fs;
use std::path::{Path, PathBuf};

use pagehop::{Location, ScanOptions};

use crate::paimon::answers::{check_table, tables_in};
use crate::paimon::drain;
use crate::paimon::laid_out::LaidOut;
use crate::support::{assert_mentions, seeds};

fn old_tables() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("old-tables")
}

#[test]
fn tables_of_older_releases_read_as_those_read_them() {
    let tables = tables_in(&old_tables());
    assert_eq!(tables.len(), 4);
    for table in &tables {
        let folder = old_tables().join(table["name"].as_str().unwrap()).join("table");
        check_table(&old_tables(), table, &Location::from(folder.as_path()));
    }
}

#[test]
fn a_damaged_manifest_never_causes_a_panic_and_a_truncated_one_is_named() {
    for name in ["manifests_orc_0.8.2", "manifests_parquet_1.3.1"] {
        let table = LaidOut::copy_of(&old_tables().join(name).join("table"));
        let scan = || drain(table.open().scan(&ScanOptions::new()));
        let mut files_in_use = 0;
        for entry in fs::read_dir(table.root().join("manifest")).unwrap().map(Result::unwrap) {
            let intact = fs::read(entry.path()).unwrap();
            fs::write(entry.path(), &intact[..intact.len() / 2]).unwrap();
            if let Err(error) = scan() {
                assert_mentions(error, entry.file_name().to_str().unwrap());
                files_in_use += 1;
                for seed in seeds(0..5) {
                    let mut damaged = intact.clone();
                    damaged[fastrand::Rng::with_seed(seed).usize(..intact.len())] ^= 0x55;
                    fs::write(entry.path(), damaged).unwrap();
                    drop(scan());
                }
            }
            fs::write(entry.path(), intact).unwrap();
        }
        // Two lists, an index manifest and some manifests.
        assert!(files_in_use > 3, "{name}: {files_in_use}");
    }
}
