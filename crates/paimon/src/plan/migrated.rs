//! Which bounds of a migrated file can be believed.
//!
//! Java copies them from the file's footer without regard to the annotation of their column.

use pagehop_paimon_format::{ManifestEntry, Type, TypeKind};
use pagehop_predicate::{Bounds, Key};

/// `bounds` of a column of the type `ty`, without what a migration may have got wrong.
pub(super) fn dependable(bounds: Bounds, ty: &Type, entry: &ManifestEntry) -> Bounds {
    let is_doubtful = match ty.kind {
        // They are counted in the column's unit, whichever the file has.
        TypeKind::Timestamp { .. } => true,
        // Those of unannotated text are spelled in hexadecimal.
        TypeKind::Char(_) | TypeKind::VarChar(_) => {
            matches!(&bounds.min, Some(Key::Bytes(min)) if min.starts_with(b"0x"))
        }
        _ => false,
    };
    if is_doubtful && is_migrated(entry) { Bounds { min: None, max: None, ..bounds } } else { bounds }
}

/// A migration keeps a file's name and gives it no sequence numbers. A wrong guess only costs a look at its footer.
fn is_migrated(entry: &ManifestEntry) -> bool {
    entry.max_sequence == 0 && !entry.name.starts_with("data-")
}
