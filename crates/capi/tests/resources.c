// What an engine lends a scan, and how it steers one.

#include <errno.h>

#include "support.h"

static bool grant(void *context, uint64_t bytes) {
    Counts *counts = context;
    counts->calls++;
    counts->amount += bytes;
    return true;
}

static bool refuse(void *context, uint64_t bytes) {
    (void)context;
    (void)bytes;
    return false;
}

static void take_back(void *context, uint64_t bytes) {
    ((Counts *)context)->amount -= bytes;
}

TEST(a_scan_gives_back_all_that_it_had_of_the_pool) {
    Counts counts = {0};
    PagehopMemoryPool pool = {sizeof pool, &counts, count_release, grant, take_back};
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_memory_pool(options, &pool));
    Started started = start_file(open_file(ORDERS_FILE), options);
    CHECK(counts.releases == 0);
    CHECK_ROWS(finish(started), ORDER_COUNT, ORDER_ID_SUM);
    CHECK(counts.calls > 0);
    CHECK(counts.amount == 0);
    CHECK(counts.releases == 1);
}

TEST(a_full_pool_ends_the_scan) {
    Counts counts = {0};
    PagehopMemoryPool pool = {sizeof pool, &counts, NULL, refuse, take_back};
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_memory_pool(options, &pool));
    Started started = start_file(open_file(ORDERS_FILE), options);
    FAILS(failure_of(started, ENOMEM), PAGEHOP_ERROR_LIMIT, "memory pool");
}

TEST(little_memory_makes_small_batches) {
    CHECK(scan_orders(new_options()).batch_count == 1);
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_memory(options, 1024));
    Rows rows = scan_orders(options);
    CHECK_ROWS(rows, ORDER_COUNT, ORDER_ID_SUM);
    CHECK(rows.batch_count > 10);
}

TEST(a_scan_needs_a_thread_and_an_open_file) {
    PagehopFile *file = open_file(ORDERS_FILE);
    PagehopOptions *options = new_options();
    struct ArrowArrayStream stream;
    OK(pagehop_options_set_open_files(options, 0));
    INVALID(pagehop_file_scan(file, options, &stream, NULL), "open files");
    OK(pagehop_options_set_threads(options, 0));
    INVALID(pagehop_file_scan(file, options, &stream, NULL), "threads");
    pagehop_options_free(options);
    pagehop_file_free(file);
}

TEST(a_token_cancels_a_scan_that_has_begun) {
    PagehopCancelToken *token;
    OK(pagehop_cancel_token_new(&token));
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_cancel_token(options, token));
    OK(pagehop_options_set_batch_size(options, 10));
    Started started = start_file(open_file(ORDERS_FILE), options);
    struct ArrowArray batch;
    CHECK(started.stream.get_next(&started.stream, &batch) == 0);
    batch.release(&batch);

    OK(pagehop_cancel_token_cancel(token));
    pagehop_cancel_token_free(token);
    FAILS(failure_of(started, ECANCELED), PAGEHOP_ERROR_CANCELLED, "cancelled");
}

TEST(a_live_filter_narrows_a_scan_after_its_start) {
    PagehopLiveFilter *filter;
    OK(pagehop_live_filter_new(&filter));
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_live_filter(options, filter));
    Started started = start_file(open_file(ORDERS_FILE), options);

    PagehopPredicate *east = parse("region = 'east'");
    PagehopPredicate *above = parse("order_id >= 1201");
    PagehopPredicate *below = parse("order_id <= 1203");
    OK(pagehop_live_filter_tighten(filter, east));
    OK(pagehop_live_filter_replace(filter, above));
    OK(pagehop_live_filter_tighten(filter, below));
    pagehop_predicate_free(east);
    pagehop_predicate_free(above);
    pagehop_predicate_free(below);
    pagehop_live_filter_free(filter);
    CHECK_ROWS(finish(started), 3, 1201 + 1202 + 1203);
}
