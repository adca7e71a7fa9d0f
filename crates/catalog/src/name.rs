//! The names of tables: `table`, then `$branch_NAME` for a branch, then `$NAME` for a system table.

use pagehop_base::{Error, Result};
use pagehop_paimon::{Revision, SystemView};

use crate::Missing;

const BRANCH_PREFIX: &str = "branch_";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Name {
    pub(crate) database: String,
    pub(crate) table: String,
    /// As it was written, so it may be `main`.
    pub(crate) branch: Option<String>,
    pub(crate) system_table: Option<String>,
}

impl Name {
    /// Takes `text` as a table's own name, whatever is in it.
    pub(crate) fn plain(database: &str, text: &str) -> Self {
        Self { database: database.to_owned(), table: text.to_owned(), branch: None, system_table: None }
    }

    pub(crate) fn parse(database: &str, text: &str) -> Self {
        let (rest, system_table) = match text.rsplit_once('$') {
            Some((rest, last)) if !last.starts_with(BRANCH_PREFIX) => (rest, Some(last.to_owned())),
            _ => (text, None),
        };
        let (table, branch) = match rest.rsplit_once('$') {
            Some((table, last)) if let Some(branch) = last.strip_prefix(BRANCH_PREFIX) => {
                (table, Some(branch))
            }
            _ => (rest, None),
        };
        Self { branch: branch.map(str::to_owned), system_table, ..Self::plain(database, table) }
    }

    /// `None` for the main branch.
    pub(crate) fn side_branch(&self) -> Option<&str> {
        self.branch.as_deref().filter(|name| Revision::latest().on_branch(*name).branch().is_some())
    }

    /// What the catalog calls this branch of the table.
    pub(crate) fn of_branch(&self, branch: Option<&str>) -> String {
        match branch {
            Some(branch) => format!("{}${BRANCH_PREFIX}{branch}", self.table),
            None => self.table.clone(),
        }
    }

    /// `revision` on the branch that this names.
    pub(crate) fn revision(&self, revision: &Revision) -> Result<Revision> {
        let Some(branch) = &self.branch else { return Ok(revision.clone()) };
        match revision.branch() {
            Some(other) if other != branch => Err(Error::invalid(format!(
                "the name is that of the branch {branch:?}, but {other:?} is asked for"
            ))),
            _ => Ok(revision.clone().on_branch(branch)),
        }
    }

    /// `None` for the table itself. It is an error if there is no such system table.
    pub(crate) fn system_view(&self) -> Result<Option<SystemView>> {
        let Some(name) = &self.system_table else { return Ok(None) };
        match SystemView::named(name) {
            Some(view) => Ok(Some(view)),
            None => Err(self.missing()),
        }
    }

    /// The error that says that there is nothing of this name.
    pub(crate) fn missing(&self) -> Error {
        let mut text = self.of_branch(self.branch.as_deref());
        if let Some(system_table) = &self.system_table {
            text = format!("{text}${system_table}");
        }
        Missing::table(&self.database, &text)
    }
}

/// Whether a path or URL that has `name` between two slashes would lead elsewhere than down by one level.
pub(crate) fn is_dots_or_empty(name: &str) -> bool {
    matches!(name, "" | "." | "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_taken_apart_from_their_end() {
        let parts = |text| {
            let name = Name::parse("db", text);
            format!("{} {:?} {:?}", name.table, name.side_branch(), name.system_table)
        };
        assert_eq!(parts("t"), "t None None");
        assert_eq!(parts("t$files"), r#"t None Some("files")"#);
        assert_eq!(parts("t$branch_b"), r#"t Some("b") None"#);
        assert_eq!(parts("t$branch_main"), "t None None");
        assert_eq!(parts("t$branch_b$files"), r#"t Some("b") Some("files")"#);
        assert_eq!(parts("t$branches"), r#"t None Some("branches")"#);
        assert_eq!(parts("us$d$binlog"), r#"us$d None Some("binlog")"#);
    }
}
