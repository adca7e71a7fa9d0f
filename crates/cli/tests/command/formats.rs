//! What each format of output makes of text, dictionaries and logical types.

use std::fs::File;
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, Date32Array, Float64Array, StringArray};
use arrow_ipc::reader::FileReader;
use parquet::basic::LogicalType;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::Type;
use serde_json::{Value, json};

use crate::folder::{Folder, assert_mentions, integers};

fn texts<'a>(values: impl IntoIterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

#[test]
fn extensions_choose_formats_in_any_letter_case() {
    let folder = Folder::with_files();
    for (format, extensions) in [
        ("tsv", &["tsv", "TAB"][..]),
        ("json", &["json", "Json"]),
        ("jsonl", &["NDJSON", "jsonlines"]),
        ("feather", &["feather", "IPC"]),
        ("parquet", &["pq", "PARQ"]),
    ] {
        let expected = folder.run(&format!("scan odd.parquet --format {format}")).stdout;
        for extension in extensions {
            folder.ok(&format!("scan odd.parquet --output out.{extension}"));
            assert_eq!(folder.read(&format!("out.{extension}")), expected, "{extension}");
        }
    }
}

#[test]
fn json_is_one_document_even_without_rows() {
    let folder = Folder::with_files();
    folder.ok("scan ids.parquet --limit 3 --batch-size 2 --output some.json");
    assert_eq!(folder.read_json("some.json"), json!([{"id": 0}, {"id": 1}, {"id": 2}]));
    folder.ok("scan ids.parquet --limit 0 --output none.json");
    assert_eq!(folder.read_json("none.json"), json!([]));
}

#[test]
fn tsv_quotes_only_where_it_must() {
    let folder = Folder::empty();
    let values = StringArray::from(vec![Some("a, b"), Some("a\tb"), Some("\"a\"\n"), Some(""), None]);
    folder.write_parquet("f", [("the text", Arc::new(values)), ("n", integers(0..5))]);
    let expected = "the text\tn\na, b\t0\n\"a\tb\"\t1\n\"\"\"a\"\"\n\"\t2\n\"\"\t3\n\t4\n";
    assert_eq!(folder.ok("scan f --format tsv"), expected);
}

#[test]
fn feather_is_an_ipc_file_though_dictionaries_change() {
    let folder = Folder::empty();
    for word in ["one", "two"] {
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.append_value([Some(word)]);
        folder.write_parquet(&format!("in/{word}"), [("s", texts([word])), ("l", Arc::new(lists.finish()))]);
    }
    folder.ok("scan in --strings dictionary --output out.feather");

    let mut found = Vec::new();
    for batch in FileReader::try_new(Cursor::new(folder.read("out.feather")), None).unwrap() {
        let batch = batch.unwrap();
        assert_eq!(batch["l"].as_list::<i32>().values(), &batch["s"]);
        found.extend(batch["s"].as_string::<i32>().iter().flatten().map(String::from));
    }
    assert_eq!(found, ["one", "two"]);
}

#[test]
fn a_spreadsheet_gets_text_as_text_and_values_as_values() {
    let folder = Folder::empty();
    folder.write_parquet(
        "f",
        [
            ("=name", texts(["=1+1", "007", "é \"x\""])),
            ("2024", Arc::new(Float64Array::from(vec![-1.5, f64::NEG_INFINITY, 0.0]))),
            ("day", Arc::new(Date32Array::from(vec![Some(0), None, None]))),
            ("bytes", Arc::new(BinaryArray::from_iter_values([[0x1E, 0x10], [0xAB, 0xCD], [0, 0]]))),
        ],
    );
    let expected = [
        "\u{FEFF}\"'=name\",\"'2024\",day,bytes",
        r#""'=1+1",-1.5,"1970-01-01","'1e10""#,
        r#""'007","'-inf",,"abcd""#,
        r#""é ""x""",0.0,,"'0000""#,
    ];
    for strings in ["view", "utf8", "dictionary"] {
        let sheet = folder.ok(&format!("scan f --format spreadsheet --strings {strings}"));
        assert_eq!(Vec::from_iter(sheet.lines()), expected);
    }
}

#[test]
fn csv_keeps_formulas_and_warns_of_them_once() {
    let folder = Folder::empty();
    folder.write_parquet(
        "f",
        [("s", texts(["007", "=1+1", "@x"])), ("-n", integers([-1, -2, -3])), ("n", integers([-1; 3]))],
    );
    assert_eq!(folder.ok("scan f --columns s,n --limit 1 --format csv"), "s,n\n\"007\",-1\n");

    for (flags, column, rows) in [
        ("--columns s --batch-size 1 --format csv", "\"s\"", "s\n\"007\"\n\"=1+1\"\n\"@x\"\n"),
        ("--columns s --format tsv", "\"s\"", "s\n007\n=1+1\n@x\n"),
        ("--columns=-n --limit 1 --format csv", "\"-n\"", "\"-n\"\n-1\n"),
    ] {
        let output = folder.run(&format!("scan f {flags}"));
        assert!(output.status.success());
        assert_eq!(String::from_utf8(output.stdout).unwrap(), rows);
        let warning = String::from_utf8(output.stderr).unwrap();
        assert_eq!(warning.lines().count(), 1, "{warning}");
        assert_mentions(&warning, &format!("pagehop: warning: column {column}"));
        assert_mentions(&warning, "--format spreadsheet");
    }
}

const ANNOTATED: &str = "
    optional fixed_len_byte_array(16) id (UUID);
    optional fixed_len_byte_array(16) hash;
    optional binary doc (JSON);
    optional group v (VARIANT) { required binary metadata; optional binary value; optional int64 typed_value; }
    optional group s { optional binary doc (JSON); optional binary id (STRING); }
    optional group l (LIST) { repeated fixed_len_byte_array(16) array (UUID); }
    optional group m (MAP) { repeated group key_value {
        required fixed_len_byte_array(16) key (UUID);
        optional group value (VARIANT) { required binary metadata; required binary value; }
    } }";

/// Writes one row, in which all these optional columns are null.
fn write_nulls(folder: &Folder, name: &str, columns: &str) {
    use parquet::column::writer::ColumnWriter::*;
    let schema = Arc::new(parse_message_type(&format!("message m {{ {columns} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        let levels = Some(&[0][..]);
        match column.untyped() {
            ByteArrayColumnWriter(values) => values.write_batch(&[], levels, levels).unwrap(),
            FixedLenByteArrayColumnWriter(values) => values.write_batch(&[], levels, levels).unwrap(),
            Int64ColumnWriter(values) => values.write_batch(&[], levels, levels).unwrap(),
            _ => unreachable!(),
        };
        column.close().unwrap();
    }
    group.close().unwrap();
    folder.write(name, writer.into_inner().unwrap());
}

/// The paths of the UUIDs, JSON and variants in what a scan writes.
pub(crate) fn annotations_after(folder: &Folder, arguments: &str) -> Vec<String> {
    fn find(group: &Type, prefix: &str, found: &mut Vec<String>) {
        for field in group.get_fields() {
            let path = format!("{prefix}{}", field.name());
            match field.get_basic_info().logical_type_ref() {
                Some(LogicalType::Uuid) => found.push(format!("{path} UUID")),
                Some(LogicalType::Json) => found.push(format!("{path} JSON")),
                Some(LogicalType::Variant(_)) => found.push(format!("{path} VARIANT")),
                _ => {}
            }
            if field.is_group() {
                find(field, &format!("{path}."), found);
            }
        }
    }
    folder.ok(&format!("scan {arguments} --output out.parquet"));
    let file = File::open(folder.path("out.parquet")).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let mut found = Vec::new();
    find(footer.file_metadata().schema(), "", &mut found);
    found
}

#[test]
fn parquet_keeps_uuids_json_and_variants_at_any_depth() {
    let folder = Folder::empty();
    write_nulls(&folder, "in/f", ANNOTATED);
    let all = [
        "id UUID",
        "doc JSON",
        "v VARIANT",
        "s.doc JSON",
        "l.list.array UUID",
        "m.key_value.key UUID",
        "m.key_value.value VARIANT",
    ];
    for arguments in ["in/f", "in/f --strings dictionary", "in"] {
        assert_eq!(annotations_after(&folder, arguments), all, "{arguments}");
        assert_eq!(folder.ok("scan out.parquet --format jsonl"), folder.ok("scan in/f --format jsonl"));
    }
    assert_eq!(
        annotations_after(&folder, "in/f --columns s.doc,v.metadata,v.value,id"),
        ["s.doc JSON", "id UUID"]
    );
}

#[test]
fn files_that_disagree_on_a_type_give_its_storage() {
    let folder = Folder::empty();
    write_nulls(&folder, "in/1", "optional binary a (JSON); optional binary b (JSON);");
    write_nulls(&folder, "in/2", "optional binary b (STRING); optional binary c (JSON);");
    assert_eq!(annotations_after(&folder, "in"), ["a JSON", "c JSON"]);
}

#[test]
fn parquet_keeps_the_variants_of_a_table() {
    let folder = Folder::empty();
    let row = json!({"type": "ROW", "fields": [{"id": 4, "name": "v", "type": "VARIANT"}]});
    let types: [(&str, Value); 3] = [
        ("v", json!("VARIANT")),
        ("l", json!({"type": "ARRAY", "element": row})),
        ("m", json!({"type": "MAP", "key": "STRING", "value": "VARIANT"})),
    ];
    let fields = types.iter().enumerate().map(|(id, (name, ty))| json!({"id": id, "name": name, "type": ty}));
    let schema = json!({
        "version": 3, "id": 0, "fields": Vec::from_iter(fields), "highestFieldId": 4,
        "partitionKeys": [], "primaryKeys": [], "options": {}, "timeMillis": 0,
    });
    folder.write("t/schema/schema-0", schema.to_string());
    let expected = ["v VARIANT", "l.list.element.v VARIANT", "m.key_value.value VARIANT"];
    assert_eq!(annotations_after(&folder, "t"), expected);
}
