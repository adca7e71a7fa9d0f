//! Paimon's system tables.
