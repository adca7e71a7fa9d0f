//! The handles that change a scan while it runs: a live filter and a token that cancels.

use std::mem::MaybeUninit;

use pagehop::{CancelToken, LiveFilter};

use super::{PagehopOptions, change};
use crate::arguments::required;
use crate::call;
use crate::error::PagehopError;
use crate::predicate::PagehopPredicate;

/// Tightens running scans by what an engine learns late: a join's keys, or the bound of a top-k. It may test only
/// columns that the scan returns. Rows that were under way still come, so the engine checks rows as well.
pub struct PagehopLiveFilter(LiveFilter);

/// Ends scans from another thread, with `PAGEHOP_ERROR_CANCELLED`.
pub struct PagehopCancelToken(CancelToken);

/// Makes a live filter that every row passes.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_live_filter_new(
    out: Option<&mut MaybeUninit<*mut PagehopLiveFilter>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || Ok(PagehopLiveFilter(LiveFilter::new())))
}

/// Has rows pass `predicate` as well as all that was given before.
///
/// Ownership: borrows. Threads: any, even while scans run.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_live_filter_tighten(
    filter: Option<&PagehopLiveFilter>,
    predicate: Option<&PagehopPredicate>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        let predicate = required(predicate, "`predicate`")?.0.clone();
        required(filter, "`filter`")?.0.tighten(predicate);
        Ok(())
    })
}

/// Puts `predicate` in the place of all that was given before. Rows that were skipped do not come back.
///
/// Ownership: borrows. Threads: any, even while scans run.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_live_filter_replace(
    filter: Option<&PagehopLiveFilter>,
    predicate: Option<&PagehopPredicate>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        let predicate = required(predicate, "`predicate`")?.0.clone();
        required(filter, "`filter`")?.0.replace(predicate);
        Ok(())
    })
}

/// Ownership: frees `filter`. Its options and scans keep what it has been given. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_live_filter_free(filter: Option<Box<PagehopLiveFilter>>) {
    call::free(filter);
}

/// Lets `filter` tighten the scans that start with these options.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_live_filter(
    options: Option<&mut PagehopOptions>,
    filter: Option<&PagehopLiveFilter>,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.live_filter(&required(filter, "`filter`")?.0)))
}

/// Makes a token that has not been cancelled.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_cancel_token_new(
    out: Option<&mut MaybeUninit<*mut PagehopCancelToken>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || Ok(PagehopCancelToken(CancelToken::new())))
}

/// Cancels the token's running scans and all its later ones. It does not wait for them.
///
/// Ownership: borrows. Threads: any, even while scans run.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_cancel_token_cancel(
    token: Option<&PagehopCancelToken>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        required(token, "`token`")?.0.cancel();
        Ok(())
    })
}

/// Ownership: frees `token`, which cancels nothing. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_cancel_token_free(token: Option<Box<PagehopCancelToken>>) {
    call::free(token);
}

/// Lets `token` cancel the scans that start with these options.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_cancel_token(
    options: Option<&mut PagehopOptions>,
    token: Option<&PagehopCancelToken>,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.cancel_token(&required(token, "`token`")?.0)))
}
