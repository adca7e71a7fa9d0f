//! The predicates that test columns.

use std::mem::MaybeUninit;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use pagehop::{Comparison, Error, Literal, Predicate, Result, bloom_filter};

use super::literal::{self, PagehopLiteral};
use super::{PagehopPredicate, create};
use crate::arguments::{PagehopBytes, PagehopColumn, PagehopText, slice, take_array};
use crate::error::PagehopError;
use crate::growable;

/// One of `PAGEHOP_COMPARE_*`.
pub type PagehopComparison = u32;

/// `=`
pub const PAGEHOP_COMPARE_EQ: PagehopComparison = 0;
/// `!=`
pub const PAGEHOP_COMPARE_NOT_EQ: PagehopComparison = 1;
/// `<`
pub const PAGEHOP_COMPARE_LT: PagehopComparison = 2;
/// `<=`
pub const PAGEHOP_COMPARE_LT_EQ: PagehopComparison = 3;
/// `>`
pub const PAGEHOP_COMPARE_GT: PagehopComparison = 4;
/// `>=`
pub const PAGEHOP_COMPARE_GT_EQ: PagehopComparison = 5;

fn read_comparison(comparison: PagehopComparison) -> Result<Comparison> {
    match comparison {
        PAGEHOP_COMPARE_EQ => Ok(Comparison::Eq),
        PAGEHOP_COMPARE_NOT_EQ => Ok(Comparison::NotEq),
        PAGEHOP_COMPARE_LT => Ok(Comparison::Lt),
        PAGEHOP_COMPARE_LT_EQ => Ok(Comparison::LtEq),
        PAGEHOP_COMPARE_GT => Ok(Comparison::Gt),
        PAGEHOP_COMPARE_GT_EQ => Ok(Comparison::GtEq),
        unknown => Err(Error::invalid(format!("{unknown} is no comparison"))),
    }
}

/// `column <comparison> literal`
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_predicate_compare(
    column: PagehopColumn,
    comparison: PagehopComparison,
    literal: *const PagehopLiteral,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || {
        // SAFETY: the header's rule for structs.
        let literal = unsafe { growable::read(literal) }?.read()?;
        Ok(Predicate::Compare(column.read()?, read_comparison(comparison)?, literal))
    })
}

/// `left <comparison> right`
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_compare_columns(
    left: PagehopColumn,
    comparison: PagehopComparison,
    right: PagehopColumn,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || Ok(left.read()?.compare(read_comparison(comparison)?, right.read()?)))
}

/// `column IN (literals)`
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_predicate_in(
    column: PagehopColumn,
    literals: *const PagehopLiteral,
    literal_count: usize,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || {
        // SAFETY: the header's rules for arrays and structs.
        let literals = unsafe { literal::read_all(literals, literal_count) }?;
        Ok(Predicate::In(column.read()?, literals))
    })
}

/// `column IN (array)`, for the keys of a join. Nulls among them are left out.
///
/// Ownership: takes `array` even on failure, and borrows `schema`. The caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_predicate_in_array(
    column: PagehopColumn,
    schema: Option<&FFI_ArrowSchema>,
    array: Option<&mut FFI_ArrowArray>,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || {
        // SAFETY: the header's rule for Arrow's structs.
        let keys = unsafe { take_array(schema, array) }?;
        column.read()?.is_in_array(&keys)
    })
}

/// `(columns) IN (tuples)`. `literals` has one tuple after another, each with a literal for each column.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_predicate_in_tuples(
    columns: *const PagehopColumn,
    column_count: usize,
    literals: *const PagehopLiteral,
    literal_count: usize,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || {
        // SAFETY: the header's rule for arrays.
        let columns = unsafe { slice(columns, column_count, "`columns`") }?;
        // SAFETY: the header's rules for arrays and structs.
        let literals = unsafe { literal::read_all(literals, literal_count) }?;
        if columns.is_empty() || !literals.len().is_multiple_of(columns.len()) {
            let cause = format!("{literal_count} literals make no tuples of {column_count} columns");
            return Err(Error::invalid(cause));
        }
        let tuples = literals.chunks(columns.len()).map(<[Literal]>::to_vec).collect();
        let columns = columns.iter().map(PagehopColumn::read).collect::<Result<_>>()?;
        Ok(Predicate::in_tuples(columns, tuples))
    })
}

/// `column IS NULL`
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_is_null(
    column: PagehopColumn,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || Ok(column.read()?.is_null()))
}

/// The column's text begins with `prefix`, which is UTF-8 and is taken literally.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_starts_with(
    column: PagehopColumn,
    prefix: PagehopBytes,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || Ok(column.read()?.starts_with(prefix.read_text("`prefix`")?)))
}

/// `column LIKE pattern`, in UTF-8. A backslash makes the next character stand for itself.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_like(
    column: PagehopColumn,
    pattern: PagehopBytes,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || Ok(column.read()?.like(pattern.read_text("`pattern`")?)))
}

/// As `pagehop_predicate_like`, in any case.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_ilike(
    column: PagehopColumn,
    pattern: PagehopBytes,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || Ok(column.read()?.ilike(pattern.read_text("`pattern`")?)))
}

/// The value of a top-level column may be in `bitset`: a split-block bloom filter as Parquet defines it, without
/// a header.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_bloom_filter(
    column: PagehopText,
    bitset: PagehopBytes,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || bloom_filter(column.read("`column`")?, bitset.read("`bitset`")?))
}

/// Neither true nor false, as `NULL = 1` is.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_unknown(
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || Ok(Predicate::Unknown))
}
