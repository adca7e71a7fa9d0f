//! Casts are compared with what Java Paimon gives, and nested arrays with what their ids demand.

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use arrow_schema::Field as ArrowField;

use super::*;
use crate::testing::{float, int, text, ty};
use crate::{Value, repeat, values_of};

fn target(ty: &Type) -> DataType {
    ty.to_arrow(&DataType::Utf8View, &DataType::BinaryView).unwrap()
}

fn evolved(array: impl Array + 'static, from: &Type, to: &Type) -> Result<ArrayRef> {
    let array = evolve(&(Arc::new(array) as ArrayRef), from, to, &target(to))?;
    assert_eq!(array.data_type(), &target(to));
    Ok(array)
}

fn cast_one(from: &str, value: Option<Value>, to: &str) -> Result<Option<Value>> {
    let from = ty(from);
    let to = ty(to);
    let array = evolve(&repeat(value.as_ref(), &target(&from), 1)?, &from, &to, &target(&to))?;
    Ok(values_of(&array)?.remove(0))
}

fn row(fields: &[(i32, &str, &str)]) -> Type {
    let field =
        |&(id, name, spelling): &(i32, &str, &str)| Field { id, name: name.to_owned(), ty: ty(spelling) };
    TypeKind::Row(fields.iter().map(field).collect()).into()
}

#[test]
fn casts_give_what_java_gives() {
    for (from, value, to, expected) in [
        ("INT", int(-129), "TINYINT", int(127)),
        ("INT", None, "STRING", None),
        ("INT", int(16_777_217), "FLOAT", float(16_777_216.0)),
        ("INT", int(70_000), "DECIMAL(6, 2)", None),
        ("INT", int(-1), "TIMESTAMP(6)", int(-1_000_000)),
        ("INT", int(127), "CHAR(6)", text("127   ")),
        ("DOUBLE", float(3e9), "SMALLINT", int(-1)),
        ("DOUBLE", float(f64::NAN), "BIGINT", int(0)),
        ("DOUBLE", float(1.005), "DECIMAL(6, 2)", int(101)),
        ("DOUBLE", float(5e-324), "STRING", text("4.9E-324")),
        ("DECIMAL(18, 4)", int(-26_750), "DECIMAL(6, 2)", int(-268)),
        ("DECIMAL(18, 4)", int(99_999_950), "DECIMAL(6, 2)", None),
        ("DECIMAL(6, 2)", int(-268), "DECIMAL(18, 4)", int(-26_800)),
        ("DECIMAL(6, 2)", int(-268), "INT", int(-2)),
        ("STRING", text("héllo"), "VARCHAR(4)", text("héll")),
        ("STRING", text("1"), "BINARY(4)", text("1\0\0\0")),
        ("STRING", text("YES"), "BOOLEAN", Some(Value::Boolean(true))),
        ("STRING", text("12.9"), "INT", int(12)),
        ("STRING", text(" 5"), "DOUBLE", float(5.0)),
        ("STRING", text("1.5E-2"), "DECIMAL(6, 2)", int(2)),
        ("STRING", text("2024-1-2"), "DATE", int(19724)),
        ("STRING", text("03:04:05.1239"), "TIME(0)", int(11_045_124)),
        ("STRING", text("1960-03-04 05:06:07.123456789"), "TIMESTAMP(3)", int(-310_157_632_877)),
        ("DATE", int(-1), "TIMESTAMP_LTZ(3)", int(-86_400_000)),
        ("TIMESTAMP(9)", int(-1), "TIMESTAMP(2)", int(-10)),
        ("TIMESTAMP(3)", int(-1), "DATE", int(-1)),
        ("TIMESTAMP(3)", int(-1), "BIGINT", int(-1)),
        ("TIMESTAMP(3)", int(-1), "STRING", text("1969-12-31 23:59:59.999")),
    ] {
        assert_eq!(
            cast_one(from, value, to).map_err(|error| error.to_string()),
            Ok(expected),
            "{from} to {to}"
        );
    }
}

#[test]
fn odd_text_overflow_and_unknown_casts_are_errors() {
    for (value, to) in [(" 5", "INT"), ("300", "TINYINT"), ("inf", "DOUBLE"), ("2023-02-30", "TIMESTAMP(0)")]
    {
        assert!(cast_one("STRING", text(value), to).unwrap_err().to_string().contains(value));
    }
    assert!(cast_one("DATE", int(2_932_896), "TIMESTAMP(9)").is_err());
    assert!(cast_one("TIMESTAMP(3)", int(1 << 60), "TIMESTAMP(9)").is_err());
    assert_eq!(
        cast_one("DATE", None, "INT").unwrap_err().to_string(),
        "the cast from DATE to INT is not supported"
    );
    assert_eq!(cast_one("STRING", text("0e2000000000"), "DECIMAL(6, 2)").unwrap(), int(0));
}

#[test]
fn every_form_of_text_and_bytes_becomes_every_other() {
    use DataType::*;
    let dictionary = |values| Dictionary(Int32.into(), Box::new(values));
    let plain = [Utf8, Utf8View, LargeUtf8, Binary, BinaryView, LargeBinary];
    let forms: Vec<_> = plain.clone().into_iter().chain(plain.map(dictionary)).collect();
    let values = [text("longer than twelve"), None, text("longer than twelve")];
    for found in forms.iter().chain([&FixedSizeBinary(18)]) {
        let array = match found {
            FixedSizeBinary(_) => column::cast(&column::array_of(&values, &Binary).unwrap(), found),
            _ => column::array_of(&values, found),
        };
        for (target, to) in forms.iter().flat_map(|form| [(form, "STRING"), (form, "VARCHAR(18)")]) {
            let array = evolve(array.as_ref().unwrap(), &ty("STRING"), &ty(to), target).unwrap();
            assert_eq!(array.data_type(), target, "{found}");
            assert_eq!(values_of(&array).unwrap(), values, "{found}");
        }
    }
}

#[test]
fn other_writers_forms_are_read_as_the_type_of_their_column() {
    fn check(array: impl Array + 'static, spelling: &str, expected: i128) {
        assert_eq!(
            values_of(&evolved(array, &ty(spelling), &ty(spelling)).unwrap()).unwrap(),
            [int(expected)]
        );
    }
    check(TimestampNanosecondArray::from(vec![-1]).with_timezone("+08:00"), "TIMESTAMP(3)", -1);
    check(TimestampSecondArray::from(vec![2]), "TIMESTAMP_LTZ(6)", 2_000_000);
    check(Int64Array::from(vec![5]), "TIMESTAMP(6)", 5);
    check(Time64MicrosecondArray::from(vec![7000]), "TIME(3)", 7);
    check(Decimal32Array::from(vec![-5]).with_precision_and_scale(9, 2).unwrap(), "DECIMAL(9, 2)", -5);
    check(Decimal32Array::from(vec![-5]).with_precision_and_scale(5, 1).unwrap(), "DECIMAL(9, 2)", -50);
    check(Date32Array::from(vec![-1]), "TIMESTAMP(3)", -86_400_000);
    check(Int64Array::from(vec![5]), "TIMESTAMP(9)", 5_000_000);
    check(Int32Array::from(vec![300]), "TINYINT", 44);
    let thousandths = Decimal32Array::from(vec![-5]).with_precision_and_scale(9, 3).unwrap();
    assert!(evolved(thousandths, &ty("DECIMAL(9, 2)"), &ty("DECIMAL(9, 2)")).is_err());
    assert!(evolved(Int32Array::from(vec![1000]), &ty("DECIMAL(3, 1)"), &ty("DECIMAL(3, 1)")).is_err());
    assert!(evolved(Int64Array::from(vec![1 << 31]), &ty("INT"), &ty("INT")).is_err());
    assert!(evolved(StringArray::from(vec!["1"]), &ty("INT"), &ty("INT")).is_err());
}

#[test]
fn an_array_that_needs_nothing_is_returned_itself() {
    let array: ArrayRef = Arc::new(StringViewArray::from(vec!["a"]));
    for from in ["STRING NOT NULL", "VARCHAR(3)"] {
        assert!(Arc::ptr_eq(&array, &evolve(&array, &ty(from), &ty("STRING"), &DataType::Utf8View).unwrap()));
    }
}

#[test]
fn struct_fields_follow_their_ids() {
    let fields =
        [("a", DataType::Utf8), ("b", DataType::Int32)].map(|(name, ty)| ArrowField::new(name, ty, false));
    let children: Vec<ArrayRef> =
        vec![Arc::new(StringArray::from(vec!["7", "junk"])), Arc::new(Int32Array::from(vec![1, 2]))];
    let array = StructArray::new(fields.into_iter().collect(), children, Some(vec![true, false].into()));
    let from = row(&[(1, "a", "STRING NOT NULL"), (2, "b", "INT")]);
    let to = row(&[(2, "a", "INT"), (3, "b", "INT"), (1, "c", "INT NOT NULL")]);
    let array = evolved(array, &from, &to).unwrap();
    let first = array.as_struct().columns().iter().map(|child| values_of(child).unwrap().remove(0));
    assert_eq!(first.collect::<Vec<_>>(), [int(1), None, int(7)]);
    assert!(array.is_null(1));
}

#[test]
fn sliced_lists_and_maps_are_rebuilt() {
    let lists = [Some(vec![Some(1)]), None, Some(vec![Some(2), None])];
    let list = |element| Type::from(TypeKind::Array(ty(element).into()));
    let array = LargeListArray::from_iter_primitive::<Int32Type, _, _>(lists).slice(1, 2);
    let array = evolved(array, &list("INT"), &list("BIGINT")).unwrap();
    let last = array.as_list::<i32>().value(1);
    assert!(array.is_null(0));
    assert!(last.as_primitive::<Int64Type>().iter().eq([Some(2), None]));

    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for (key, value) in [("a", 1), ("b", 2)] {
        maps.keys().append_value(key);
        maps.values().append_value(value);
        maps.append(true).unwrap();
    }
    let maps = maps.finish().slice(1, 1);
    let multiset = TypeKind::Multiset(ty("STRING").into()).into();
    assert!(evolved(maps.clone(), &multiset, &multiset).is_ok());
    let map = |value| Type::from(TypeKind::Map(ty("STRING").into(), ty(value).into()));
    let array = evolved(maps, &map("INT"), &map("STRING")).unwrap();
    assert_eq!(values_of(array.as_map().value(0).column(1)).unwrap(), [text("2")]);
}

#[test]
fn the_fields_of_a_variant_are_found_by_name() {
    let read = |names: &[&str]| {
        let parts = names
            .iter()
            .map(|name| (*name, Arc::new(BinaryArray::from_vec(vec![name.as_bytes()])) as ArrayRef));
        evolved(StructArray::try_from(parts.collect::<Vec<_>>()).unwrap(), &ty("VARIANT"), &ty("VARIANT"))
    };
    assert_eq!(
        values_of(read(&["metadata", "value"]).unwrap().as_struct().column(0)).unwrap(),
        [text("value")]
    );
    assert!(read(&["value"]).is_err());
}
