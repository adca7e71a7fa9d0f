// The engine's own tests of rows.

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

static void set_bit(uint8_t *bitmap, int64_t row) {
    bitmap[row / 8] |= 1 << (row % 8);
}

static void clear_bit(uint8_t *bitmap, int64_t row) {
    bitmap[row / 8] &= ~(1 << (row % 8));
}

// True for even ids. Of the odd ones, those that 3 divides are unknown.
static PagehopError *is_even(
    void *context, struct ArrowSchema *schema, struct ArrowArray *batch, uint8_t *values, uint8_t *validity) {
    CHECK(schema->n_children == 1);
    CHECK(strcmp(schema->children[0]->name, "order_id") == 0);
    ((Counts *)context)->amount += batch->length;
    for (int64_t row = 0; row < batch->length; row++) {
        if (id_at(batch, row) % 2 == 0) {
            set_bit(values, row);
        } else if (id_at(batch, row) % 3 == 0) {
            clear_bit(validity, row);
        }
    }
    return NULL;
}

// It releases its arguments, as an engine that imports them into its Arrow library would.
static PagehopError *is_mug(
    void *context, struct ArrowSchema *schema, struct ArrowArray *batch, uint8_t *values, uint8_t *validity) {
    (void)validity;
    ((Counts *)context)->amount += batch->length;
    CHECK(strcmp(schema->children[0]->format, "u") == 0);
    const struct ArrowArray *column = batch->children[0];
    const int32_t *offsets = (const int32_t *)column->buffers[1] + column->offset + batch->offset;
    const char *text = column->buffers[2];
    for (int64_t row = 0; row < batch->length; row++) {
        if (offsets[row + 1] - offsets[row] == 3 && memcmp(text + offsets[row], "mug", 3) == 0) {
            set_bit(values, row);
        }
    }
    schema->release(schema);
    batch->release(batch);
    return NULL;
}

static PagehopError *overflows(
    void *context, struct ArrowSchema *schema, struct ArrowArray *batch, uint8_t *values, uint8_t *validity) {
    (void)context;
    (void)schema;
    (void)batch;
    (void)values;
    (void)validity;
    return pagehop_error_new(PAGEHOP_ERROR_LIMIT, "the sum overflows");
}

static PagehopPredicate *callback(const char *column, PagehopRowFilter filter) {
    PagehopPredicate *predicate;
    OK(pagehop_predicate_callback(&column, 1, &filter, &predicate));
    return predicate;
}

static PagehopPredicate *even_ids(Counts *counts) {
    PagehopRowFilter filter = {sizeof filter, counts, count_release, is_even, 0};
    return callback("order_id", filter);
}

TEST(a_callback_sees_only_the_rows_that_are_still_wanted) {
    Counts counts = {0};
    PagehopOptions *options = options_with(even_ids(&counts));
    PagehopRange first_six = {0, 6};
    OK(pagehop_options_set_rows(options, &first_six, 1));
    CHECK(counts.releases == 0);
    CHECK_ROWS(scan_orders(options), 3, 1202 + 1204 + 1206);
    CHECK(counts.amount == 6);
    CHECK(counts.releases == 1);
}

TEST(what_a_callback_leaves_unknown_does_not_pass_its_negation) {
    Counts counts = {0};
    PagehopPredicate *even = even_ids(&counts);
    PagehopPredicate *odd;
    OK(pagehop_predicate_not(even, &odd));
    CHECK_ROWS(scan_orders(options_with(even)), 750, 863250);
    CHECK_ROWS(scan_orders(options_with(odd)), 500, 575400);
}

static int64_t values_tested(uint64_t flags) {
    Counts counts = {0};
    PagehopRowFilter filter = {sizeof filter, &counts, NULL, is_mug, flags};
    PagehopOptions *options = options_with(callback("product", filter));
    OK(pagehop_options_set_strings(options, PAGEHOP_STRINGS_UTF8));
    CHECK_ROWS(scan_orders(options), 300, 344850);
    return counts.amount;
}

TEST(a_callback_may_ask_for_the_dictionary) {
    CHECK(values_tested(0) == ORDER_COUNT);
    // The five products, and a null.
    CHECK(values_tested(PAGEHOP_FILTER_ON_DICTIONARY) <= 6);
}

TEST(a_callbacks_error_ends_the_scan) {
    PagehopRowFilter filter = {.size = sizeof filter, .test = overflows};
    Started started = start_file(open_file(ORDERS_FILE), options_with(callback("price", filter)));
    FAILS(failure_of(started, ENOMEM), PAGEHOP_ERROR_LIMIT, "the sum overflows");
}

TEST(a_callback_sees_each_row_of_a_java_split_once) {
    Counts counts = {0};
    PagehopStorage *storage = new_storage();
    PagehopOptions *options = options_with(even_ids(&counts));
    PagehopBytes schema = read_whole("java-splits/orders/schema.json");
    PagehopBytes east = read_whole("java-splits/orders/1.bare");
    Started started;
    const char *json = (const char *)schema.data;
    OK(pagehop_java_split_scan(storage, east, json, options, &started.stream, &started.scan));
    CHECK_ROWS(finish(started), 350, 222850);
    CHECK(counts.amount == 700);
    free((void *)schema.data);
    free((void *)east.data);
    pagehop_options_free(options);
    pagehop_storage_free(storage);
}
