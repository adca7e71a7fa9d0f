//! Which of the bounds in a manifest may be false although the table is sound.
//!
//! There are two causes. Java's ORC writer states some bounds in other terms than the values that it stores. And for a
//! migrated or cloned file, Java copies the bounds from the footer without regard to the annotation of their column.

use pagehop_paimon_format::{ManifestEntry, Type, TypeKind};
use pagehop_predicate::{Bounds, Key};

use crate::data_file::is_orc;

/// Why scans ignore a column's bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FalseBounds {
    /// Java states such bounds for sound ORC files.
    Orc,
    /// A migration may have got them wrong.
    Migrated,
}

impl FalseBounds {
    /// `None` if `bounds`, which `entry` gives for a column of the type `ty`, can be used.
    pub(crate) fn of(bounds: &Bounds, ty: &Type, entry: &ManifestEntry) -> Option<Self> {
        let is_migrated = may_be_migrated(entry) && is_changed_by_migration(bounds, ty);
        if is_orc(&entry.name) {
            (is_migrated || is_changed_by_orc(ty) || may_be_julian(bounds, ty)).then_some(Self::Orc)
        } else {
            is_migrated.then_some(Self::Migrated)
        }
    }
}

/// `bounds` of a column of the type `ty`, without what may be false.
pub(crate) fn dependable(bounds: Bounds, ty: &Type, entry: &ManifestEntry) -> Bounds {
    // Without a row index, Java's ORC writer counts no values.
    if !bounds.may_hold_value && is_orc(&entry.name) {
        return Bounds::UNKNOWN;
    }
    match FalseBounds::of(&bounds, ty, entry) {
        Some(_) => Bounds { min: None, max: None, ..bounds },
        None => bounds,
    }
}

/// Whether the first and last key in `entry` bound the values that are read from a key column of the type `ty`.
pub(super) fn has_dependable_key_range(ty: &Type, entry: &ManifestEntry) -> bool {
    !(is_changed_by_orc(ty) && is_orc(&entry.name))
}

/// Java copies the bounds of `CHAR` with their padding. It shifts those of timestamps by the writer's zone and calendar
/// in other ways than the values.
fn is_changed_by_orc(ty: &Type) -> bool {
    matches!(ty.kind, TypeKind::Char(_) | TypeKind::Timestamp { .. })
}

/// In ORC, the bounds of old dates may be counted in another calendar than the values.
fn may_be_julian(bounds: &Bounds, ty: &Type) -> bool {
    /// 15 October 1582, in days since 1970.
    const FIRST_GREGORIAN_DAY: i64 = -141_427;
    ty.kind == TypeKind::Date && bounds.min.as_ref().is_none_or(|min| *min < Key::int(FIRST_GREGORIAN_DAY))
}

/// A migration gives a file no sequence numbers. A wrong guess only costs a look at its footer.
fn may_be_migrated(entry: &ManifestEntry) -> bool {
    entry.max_sequence == 0
}

fn is_changed_by_migration(bounds: &Bounds, ty: &Type) -> bool {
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
