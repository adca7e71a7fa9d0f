//! Paimon's system tables, which show a table's metadata as rows.
