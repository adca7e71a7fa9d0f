//! Format 2 of a table's split: its [`frozen`] types, and the conversions to and from today's.

mod frozen;
mod read;
mod write;

pub(super) use self::read::read_split;
pub(super) use self::write::write_split;

/// What a split requires if it has [`frozen::Split::changes`].
const CHANGES: &str = "changes";
/// What it requires if a merge of it has a [`frozen::KeyRange`].
const KEY_RANGE: &str = "key_range";

/// What it requires if a file of it stands for several.
const GROUP: &str = "group";

/// All that a split may require.
pub(super) fn understood() -> Vec<&'static str> {
    [pagehop_dataset::wire::Query::UNDERSTOOD, &[CHANGES, GROUP, KEY_RANGE]].concat()
}

impl frozen::Split {
    /// What a reader must understand to read it.
    pub(super) fn required(&self) -> Vec<&'static str> {
        let mut names = self.query.required();
        if self.changes.is_some() {
            names.push(CHANGES);
        }
        if self.parts.iter().any(|part| matches!(part, frozen::Part::Merge { range: Some(_), .. })) {
            names.push(KEY_RANGE);
        }
        if self
            .all_parts()
            .iter()
            .any(|part| matches!(part, frozen::Part::Plain { group, .. } if !group.is_empty()))
        {
            names.push(GROUP);
        }
        names
    }

    fn all_parts(&self) -> Vec<&frozen::Part> {
        use frozen::ChangePart::*;
        let mut parts = Vec::from_iter(&self.parts);
        for change in self.changes.iter().flat_map(|changes| &changes.parts) {
            match change {
                Inserted(part) | Deleted(part) | Records(part) => parts.push(part),
                Unkeyed { before, after } => parts.extend(before.iter().chain(after)),
                Keyed { .. } => {}
            }
        }
        parts
    }
}
