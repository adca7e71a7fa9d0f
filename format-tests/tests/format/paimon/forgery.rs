//! Copies of tables whose latest snapshot has its metadata altered.
//!
//! Each file is written back uncompressed, and the sizes that other files give for it are kept true.

use std::fs;
use std::path::{Path, PathBuf};

use apache_avro::types::Value as Avro;
use apache_avro::{Reader, Writer};
use pagehop::Table;
use serde_json::Value as Json;
use tempfile::TempDir;

const LISTS: [&str; 2] = ["baseManifestList", "deltaManifestList"];

pub(super) struct Forgery {
    folder: TempDir,
    snapshot: PathBuf,
}

impl Forgery {
    pub(super) fn of(table: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        copy_folder(table, folder.path());
        let id = Table::open(folder.path()).unwrap().snapshot_id().unwrap();
        Self { snapshot: folder.path().join(format!("snapshot/snapshot-{id}")), folder }
    }

    pub(super) fn root(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn open(&self) -> Table {
        Table::open(self.root()).unwrap()
    }

    pub(super) fn snapshot(&self, edit: impl FnOnce(&mut Json)) -> &Self {
        edit_json(&self.snapshot, edit);
        self
    }

    pub(super) fn first_schema(&self, edit: impl FnOnce(&mut Json)) -> &Self {
        edit_json(&self.root().join("schema/schema-0"), edit);
        self
    }

    /// Edits the records of each manifest list.
    pub(super) fn lists(&self, mut edit: impl FnMut(&mut Vec<Avro>)) -> &Self {
        self.snapshot(|snapshot| {
            for list in LISTS {
                let size = self.rewrite(snapshot[list].as_str().unwrap(), &mut edit);
                snapshot[format!("{list}Size")] = size.into();
            }
        })
    }

    /// Edits the entries of each manifest. Its list then counts them anew.
    pub(super) fn manifests(&self, mut edit: impl FnMut(&mut Vec<Avro>)) -> &Self {
        self.lists(|list| {
            for listed in list {
                let mut counts = [0, 0];
                let size = self.rewrite(&text(listed, "_FILE_NAME"), |entries| {
                    edit(entries);
                    for entry in entries {
                        counts[number(entry, "_KIND") as usize] += 1;
                    }
                });
                set(listed, "_FILE_SIZE", Avro::Long(size));
                set(listed, "_NUM_ADDED_FILES", Avro::Long(counts[0]));
                set(listed, "_NUM_DELETED_FILES", Avro::Long(counts[1]));
            }
        })
    }

    /// Sets a field in every entry of every manifest.
    pub(super) fn set_in_entries(&self, path: &str, value: impl Into<Avro>) -> &Self {
        let value = value.into();
        self.manifests(|entries| {
            for entry in entries {
                set(entry, path, value.clone());
            }
        })
    }

    /// Edits the entries of the index manifest that list deletion vectors.
    pub(super) fn index_manifest(&self, mut edit: impl FnMut(&mut Vec<Avro>)) -> &Self {
        self.snapshot(|snapshot| {
            self.rewrite(snapshot["indexManifest"].as_str().unwrap(), |entries| {
                entries.retain_mut(|entry| text(entry, "_INDEX_TYPE") == "DELETION_VECTORS");
                edit(entries);
            });
        })
    }

    /// Rewrites the snapshot's manifest lists, manifests and index manifest as they are, and gives their paths.
    pub(super) fn uncompress(&self) -> Vec<PathBuf> {
        let mut names = Vec::new();
        self.manifests(|_| {});
        self.lists(|list| names.extend(list.iter_mut().map(|listed| text(listed, "_FILE_NAME"))));
        self.snapshot(|snapshot| {
            names.extend(LISTS.map(|list| snapshot[list].as_str().unwrap().to_owned()));
            if let Some(name) = snapshot["indexManifest"].as_str() {
                self.rewrite(name, |_| {});
                names.push(name.to_owned());
            }
        });
        names.iter().map(|name| self.root().join("manifest").join(name)).collect()
    }

    /// Returns the file's new size.
    fn rewrite(&self, name: &str, edit: impl FnOnce(&mut Vec<Avro>)) -> i64 {
        let path = self.root().join("manifest").join(name);
        let reader = Reader::new(fs::File::open(&path).unwrap()).unwrap();
        let schema = reader.writer_schema().clone();
        let mut records: Vec<Avro> = reader.map(Result::unwrap).collect();
        edit(&mut records);
        let mut writer = Writer::new(&schema, Vec::new()).unwrap();
        for record in records {
            writer.append_value(record).unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        fs::write(path, &bytes).unwrap();
        bytes.len() as i64
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for child in fs::read_dir(from).unwrap() {
        let child = child.unwrap();
        if child.path().is_dir() {
            copy_folder(&child.path(), &to.join(child.file_name()));
        } else {
            fs::copy(child.path(), to.join(child.file_name())).unwrap();
        }
    }
}

fn edit_json(path: &Path, edit: impl FnOnce(&mut Json)) {
    let mut json = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(&mut json);
    fs::write(path, json.to_string()).unwrap();
}

/// The value at a path of field names and array positions, such as `_FILE._EXTRA_FILES.0`.
pub(super) fn field<'a>(record: &'a mut Avro, path: &str) -> &'a mut Avro {
    let mut value = record;
    for step in path.split('.') {
        value = match without_union(value) {
            Avro::Record(fields) => &mut fields.iter_mut().find(|(name, _)| name == step).expect(path).1,
            Avro::Array(items) => &mut items[step.parse::<usize>().unwrap()],
            other => panic!("{path} leads through {other:?}"),
        };
    }
    without_union(value)
}

fn without_union(value: &mut Avro) -> &mut Avro {
    match value {
        Avro::Union(_, inner) => inner,
        other => other,
    }
}

pub(super) fn set(record: &mut Avro, path: &str, value: impl Into<Avro>) {
    *field(record, path) = value.into();
}

pub(super) fn text(record: &mut Avro, path: &str) -> String {
    let Avro::String(text) = field(record, path) else { panic!("{path} is no text") };
    text.clone()
}

pub(super) fn number(record: &mut Avro, path: &str) -> i64 {
    match *field(record, path) {
        Avro::Int(number) => number.into(),
        Avro::Long(number) => number,
        _ => panic!("{path} is no number"),
    }
}

/// Replaces the first occurrence of some bytes within a field, if it has any.
pub(super) fn replace_bytes<const N: usize>(record: &mut Avro, path: &str, old: &[u8; N], new: &[u8; N]) {
    if let Avro::Bytes(bytes) = field(record, path)
        && let Some(start) = bytes.windows(N).position(|window| window == old)
    {
        bytes[start..start + N].copy_from_slice(new);
    }
}
