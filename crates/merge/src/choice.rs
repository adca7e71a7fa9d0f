//! Which versions of a key take part in its result.

use pagehop_base::Result;

use crate::error::refusal;
use crate::rules::Engine;
use crate::{Record, RowKind, Rules};

/// How a version takes part.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    /// It is the result as it stands.
    Whole,
    /// It goes through the engine.
    Folded { is_first: bool },
}

impl Use {
    /// `record`, marked for this use.
    pub(crate) fn of(self, record: Record) -> Record {
        match self {
            Self::Whole => Record { starts_key: true, is_result: true, ..record },
            Self::Folded { is_first } => Record { starts_key: is_first, is_result: false, ..record },
        }
    }
}

/// Calls `emit` for those of one key's `versions`, oldest first, that the engine needs.
pub(crate) fn choose<V>(
    rules: &Rules,
    versions: &[V],
    kind_of: impl Fn(&V) -> RowKind,
    level_of: impl Fn(&V) -> i32,
    mut emit: impl FnMut(&V, Use),
) -> Result<()> {
    // In a lookup table, a version above level 0 already contains those of all higher levels.
    let max_level = if rules.is_lookup() {
        versions.iter().map(&level_of).filter(|&level| level > 0).min()
    } else {
        None
    };
    let taking_part = versions.iter().filter(|version| max_level.is_none_or(|max| level_of(version) <= max));
    let may_win = |version: &&V| kind_of(version).is_add() || !rules.ignore_delete;

    match rules.engine {
        Engine::Deduplicate => {
            if let Some(newest) = taking_part.rev().find(may_win) {
                emit(newest, Use::Whole);
            }
        }
        Engine::FirstRow => {
            let mut candidates = taking_part.filter(may_win);
            if candidates.clone().any(|version| !kind_of(version).is_add()) {
                return Err(refusal("a `first-row` table without `ignore-delete` holds a retraction"));
            }
            if let Some(oldest) = candidates.next() {
                emit(oldest, Use::Whole);
            }
        }
        Engine::PartialUpdate(_) | Engine::Aggregation(_) => {
            for (position, version) in taking_part.enumerate() {
                emit(version, Use::Folded { is_first: position == 0 });
            }
        }
    }
    Ok(())
}
