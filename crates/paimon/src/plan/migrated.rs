//! Which statistics of a migrated or cloned file, or of an ORC file, can be believed.
//!
//! Java copies them from the file's footer without regard to the annotation of their column.

use pagehop_paimon_format::{ManifestEntry, Type, TypeKind, Value};
use pagehop_predicate::{Bounds, Key};

use crate::data_file::is_orc;

/// `bounds` of a column of the type `ty`, without what a migration may have got wrong.
pub(crate) fn dependable(bounds: Bounds, ty: &Type, entry: &ManifestEntry) -> Bounds {
    // Without a row index, Java's ORC writer counts no values.
    if !bounds.may_hold_value && is_orc(&entry.name) {
        return Bounds::UNKNOWN;
    }
    if has_doubtful_bounds(&bounds, ty, entry) { Bounds { min: None, max: None, ..bounds } } else { bounds }
}

pub(crate) fn has_doubtful_bounds(bounds: &Bounds, ty: &Type, entry: &ManifestEntry) -> bool {
    if has_false_orc_bounds(ty, entry) || has_julian_orc_bounds(bounds, ty, entry) {
        return true;
    }
    if !may_be_migrated(entry) {
        return false;
    }
    match ty.kind {
        // They are counted in the column's unit or scale, whichever the file has.
        TypeKind::Timestamp { .. } | TypeKind::Time(_) | TypeKind::Decimal { .. } => true,
        // The file may have wider integers, whose order is lost when they wrap.
        TypeKind::TinyInt | TypeKind::SmallInt => true,
        // Those of unannotated text are spelled in hexadecimal.
        TypeKind::Char(_) | TypeKind::VarChar(_) => {
            matches!(&bounds.min, Some(Key::Bytes(min)) if min.starts_with(b"0x"))
        }
        // Those of unsigned integers are taken as signed. If that inverts them, decoding has left them out.
        TypeKind::Int | TypeKind::BigInt => bounds.min.is_none() && bounds.max.is_none(),
        _ => false,
    }
}

/// Java copies the bounds of `CHAR` with their padding. It shifts those of timestamps by the writer's zone and calendar
/// in other ways than the values.
pub(super) fn has_false_orc_bounds(ty: &Type, entry: &ManifestEntry) -> bool {
    is_orc(&entry.name) && matches!(ty.kind, TypeKind::Char(_) | TypeKind::Timestamp { .. })
}

/// The bounds of old dates may be counted in another calendar than the values.
fn has_julian_orc_bounds(bounds: &Bounds, ty: &Type, entry: &ManifestEntry) -> bool {
    /// 15 October 1582, in days since 1970.
    const FIRST_GREGORIAN_DAY: i32 = -141_427;
    let first = Value::Int(FIRST_GREGORIAN_DAY.into());
    ty.kind == TypeKind::Date
        && is_orc(&entry.name)
        && bounds.min.as_ref().is_none_or(|min| *min < first.key())
}

/// A migration gives a file no sequence numbers. A wrong guess only costs a look at its footer.
fn may_be_migrated(entry: &ManifestEntry) -> bool {
    entry.max_sequence == 0
}
