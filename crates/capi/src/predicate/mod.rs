//! Predicates: the handle, SQL text, and the nodes that join others.

mod callback;
mod leaves;
mod literal;

use std::mem::MaybeUninit;

use pagehop::{Error, Predicate, Result};
use pagehop_predicate::MAX_DEPTH;

use crate::arguments::{PagehopText, required, slice};
use crate::call;
use crate::error::PagehopError;

/// A condition on rows, which keeps a row only where it is true. It never changes, and whatever is given one
/// makes its own copy. Its columns and types are checked when a scan starts.
pub struct PagehopPredicate(pub(crate) Predicate);

fn create(
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
    make: impl FnOnce() -> Result<Predicate>,
) -> Option<Box<PagehopError>> {
    call::create(out, || make().map(PagehopPredicate))
}

#[derive(Clone, Copy)]
enum Connective {
    And,
    Or,
}

/// Parts with the same connective are flattened, so that an engine's binary tree of them becomes one level.
fn join(connective: Connective, parts: &[Option<&PagehopPredicate>]) -> Result<Predicate> {
    let mut operands = Vec::new();
    for &part in parts {
        match (connective, &required(part, "a part")?.0) {
            (Connective::And, Predicate::And(inner)) | (Connective::Or, Predicate::Or(inner)) => {
                operands.extend_from_slice(inner);
            }
            (_, other) => operands.push(other.clone()),
        }
    }
    within_depth(match connective {
        Connective::And => Predicate::And(operands),
        Connective::Or => Predicate::Or(operands),
    })
}

/// A scan would refuse a deep predicate too, but copying or freeing one could overflow the stack before that.
fn within_depth(predicate: Predicate) -> Result<Predicate> {
    if depth(&predicate) > MAX_DEPTH {
        return Err(Error::invalid(format!("the predicate nests deeper than {MAX_DEPTH} levels")));
    }
    Ok(predicate)
}

fn depth(predicate: &Predicate) -> usize {
    match predicate {
        Predicate::And(parts) | Predicate::Or(parts) => 1 + parts.iter().map(depth).max().unwrap_or(0),
        Predicate::Not(inner) => 1 + depth(inner),
        _ => 0,
    }
}

/// Parses a condition in SQL, as it would follow `WHERE`.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_parse(
    sql: PagehopText,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || Ok(sql.read("`sql`")?.parse()?))
}

/// All of `parts` hold. With none, it is true.
///
/// Ownership: the caller frees `*out`, and the parts as before. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_predicate_and(
    parts: *const Option<&PagehopPredicate>,
    part_count: usize,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || {
        // SAFETY: the header's rule for arrays.
        let parts = unsafe { slice(parts, part_count, "`parts`") }?;
        join(Connective::And, parts)
    })
}

/// One of `parts` holds. With none, it is false.
///
/// Ownership: the caller frees `*out`, and the parts as before. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_predicate_or(
    parts: *const Option<&PagehopPredicate>,
    part_count: usize,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || {
        // SAFETY: the header's rule for arrays.
        let parts = unsafe { slice(parts, part_count, "`parts`") }?;
        join(Connective::Or, parts)
    })
}

/// The negation of `inner`. Unknown stays unknown.
///
/// Ownership: the caller frees `*out`, and `inner` as before. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_not(
    inner: Option<&PagehopPredicate>,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || within_depth(!required(inner, "`inner`")?.0.clone()))
}

/// Ownership: frees `predicate`. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_predicate_free(predicate: Option<Box<PagehopPredicate>>) {
    call::free(predicate);
}
