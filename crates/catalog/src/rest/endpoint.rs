//! The requests of Paimon's REST protocol that a reader makes.

/// Names are those of a database, and of a table or view within it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Endpoint<'a> {
    Config,
    Databases,
    Tables(&'a str),
    Table(&'a str, &'a str),
    Snapshot(&'a str, &'a str),
    Token(&'a str, &'a str),
    View(&'a str, &'a str),
}

impl Endpoint<'_> {
    /// Its path, with each segment form-encoded as Java has it. The server's configuration gives the `prefix`.
    pub(super) fn path(self, prefix: Option<&str>) -> String {
        let below_databases: &[&str] = match self {
            Self::Config => return "/v1/config".to_owned(),
            Self::Databases => &[],
            Self::Tables(database) => &[database, "tables"],
            Self::Table(database, table) => &[database, "tables", table],
            Self::Snapshot(database, table) => &[database, "tables", table, "snapshot"],
            Self::Token(database, table) => &[database, "tables", table, "token"],
            Self::View(database, view) => &[database, "views", view],
        };
        let mut path = "/v1".to_owned();
        for segment in prefix.iter().chain(&["databases"]).chain(below_databases) {
            path.push('/');
            path += &form_encoded(segment);
        }
        path
    }

    /// Its name in Alibaba Cloud's API, which one of the signatures covers.
    pub(super) fn action(self) -> &'static str {
        match self {
            Self::Config => "GetConfig",
            Self::Databases => "ListDatabases",
            Self::Tables(_) => "ListTables",
            Self::Table(..) => "GetTable",
            Self::Snapshot(..) => "GetTableSnapshot",
            Self::Token(..) => "GetTableToken",
            Self::View(..) => "GetView",
        }
    }

    /// What it asks for, as an error says it.
    pub(super) fn subject(self) -> String {
        let full = |database, name| format!("{:?}", format!("{database}.{name}"));
        match self {
            Self::Config => "the catalog's configuration".to_owned(),
            Self::Databases => "the list of databases".to_owned(),
            Self::Tables(database) => format!("the list of tables in {database:?}"),
            Self::Table(database, table) => format!("the table {}", full(database, table)),
            Self::Snapshot(database, table) => format!("the latest snapshot of {}", full(database, table)),
            Self::Token(database, table) => format!("the token of {}", full(database, table)),
            Self::View(database, view) => format!("the view {}", full(database, view)),
        }
    }

    /// Whether an answer may hold keys, so that no error may quote it.
    pub(super) fn is_confidential(self) -> bool {
        matches!(self, Self::Config | Self::Token(..))
    }
}

/// As Java's `URLEncoder` does it: a space is `+`.
pub(super) fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// With an escape for all but the unreserved characters of RFC 3986.
pub(super) fn percent_encoded(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}
