// Scans of a single file, and their options.

#include <string.h>

#include "support.h"

TEST(a_file_gives_all_its_rows_and_counts_its_work) {
    PagehopFile *file = open_file(ORDERS_FILE);
    uint64_t row_count;
    OK(pagehop_file_row_count(file, &row_count));
    CHECK(row_count == ORDER_COUNT);

    PagehopOptions *options = new_options();
    OK(pagehop_options_set_batch_size(options, 100));
    OK(pagehop_options_set_threads(options, 3));
    Rows rows = finish(start_file(file, options));
    CHECK_ROWS(rows, ORDER_COUNT, ORDER_ID_SUM);
    CHECK(rows.batch_count == 15);
    CHECK(rows.metrics.rows == ORDER_COUNT);
    CHECK(rows.metrics.pages_read == 7);
    CHECK(rows.metrics.bytes_read > 4000);

    Rows none = scan_orders(options_with(parse("order_id > 2000")));
    CHECK(none.metrics.pages_read == 0);
    CHECK(none.metrics.row_groups_skipped == 1);
    CHECK(none.metrics.rows_skipped_by_statistics == ORDER_COUNT);
}

TEST(a_missing_file_and_a_damaged_one_have_their_kinds) {
    PagehopStorage *storage = new_storage();
    PagehopFile *file;
    FAILS(pagehop_file_open(storage, "absent.parquet", &file), PAGEHOP_ERROR_NOT_FOUND, "absent.parquet");
    FAILS(pagehop_file_open(storage, "tables/index.json", &file), PAGEHOP_ERROR_CORRUPT, "index.json");
    pagehop_storage_free(storage);
}

TEST(a_batch_outlasts_its_stream) {
    PagehopFile *file = open_file(ORDERS_FILE);
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_batch_size(options, 10));
    struct ArrowArrayStream stream;
    OK(pagehop_file_scan(file, options, &stream, NULL));
    pagehop_options_free(options);
    pagehop_file_free(file);

    struct ArrowArray batch;
    CHECK(stream.get_next(&stream, &batch) == 0);
    stream.release(&stream);
    CHECK(batch.length == 10);
    CHECK(id_at(&batch, 9) == 1210);
    batch.release(&batch);
}

TEST(columns_come_in_the_order_and_types_asked_for) {
    PagehopStrings choices[] = {PAGEHOP_STRINGS_VIEW, PAGEHOP_STRINGS_UTF8, PAGEHOP_STRINGS_DICTIONARY};
    const char *formats[] = {"vu", "u", "i"};
    for (size_t index = 0; index < COUNT_OF(choices); index++) {
        PagehopOptions *options = new_options();
        PagehopColumn columns[] = {COLUMN("price"), COLUMN("region")};
        OK(pagehop_options_set_columns(options, columns, COUNT_OF(columns)));
        OK(pagehop_options_set_strings(options, choices[index]));
        OK(pagehop_options_set_row_numbers(options, "position"));
        Started started = start_file(open_file(ORDERS_FILE), options);

        struct ArrowSchema schema;
        CHECK(started.stream.get_schema(&started.stream, &schema) == 0);
        CHECK(schema.n_children == 3);
        CHECK(strcmp(schema.children[0]->name, "price") == 0);
        CHECK(strcmp(schema.children[1]->format, formats[index]) == 0);
        CHECK(strcmp(schema.children[2]->name, "position") == 0);
        schema.release(&schema);
        CHECK(finish(started).count == ORDER_COUNT);
    }
}

TEST(int96_timestamps_get_the_unit_asked_for) {
    const char *formats[] = {"tss:", "tsm:", "tsu:", "tsn:"};
    for (uint32_t index = 0; index < COUNT_OF(formats); index++) {
        PagehopOptions *options = new_options();
        OK(pagehop_options_set_columns(options, &COLUMN("micros_9"), 1));
        OK(pagehop_options_set_int96_digits(options, 3 * index));
        PagehopFile *file = open_file("past-tables/migrated_timestamps/expected/latest.parquet");
        Started started = start_file(file, options);

        struct ArrowSchema schema;
        CHECK(started.stream.get_schema(&started.stream, &schema) == 0);
        CHECK(strcmp(schema.children[0]->format, formats[index]) == 0);
        schema.release(&schema);
        started.stream.release(&started.stream);
        pagehop_scan_free(started.scan);
    }
}

TEST(without_columns_batches_have_only_a_length) {
    PagehopOptions *options = options_with(parse("status = 'returned'"));
    OK(pagehop_options_set_columns(options, NULL, 0));
    CHECK_ROWS(scan_orders(options), 8, 0);
}

TEST(rows_and_both_forms_of_deletes_hold_together) {
    PagehopRange ranges[] = {{1499, 9000}, {0, 5}};
    uint64_t positions[] = {3, 0};
    // One container of one value, which is 1.
    uint8_t bitmap[] = {0x3A, 0x30, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 16, 0, 0, 0, 1, 0};
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_rows(options, ranges, COUNT_OF(ranges)));
    OK(pagehop_options_add_deleted_positions(options, positions, COUNT_OF(positions)));
    OK(pagehop_options_add_deleted_bitmap(options, (PagehopBytes){bitmap, sizeof bitmap}));
    INVALID(pagehop_options_add_deleted_bitmap(options, (PagehopBytes){bitmap, 9}), "no portable Roaring");

    Rows rows = scan_orders(options);
    CHECK_ROWS(rows, 3, 1203 + 1205 + 1200);
    CHECK(rows.metrics.rows_skipped_by_deletes == 3);
    CHECK(rows.metrics.rows_skipped_by_ranges == ORDER_COUNT - 6);
}

TEST(a_row_group_belongs_to_the_bytes_that_have_its_middle) {
    PagehopOptions *head = new_options();
    OK(pagehop_options_set_byte_range(head, (PagehopRange){0, 100}));
    CHECK_ROWS(scan_orders(head), 0, 0);

    PagehopOptions *rest = new_options();
    OK(pagehop_options_set_byte_range(rest, (PagehopRange){100, 100000}));
    CHECK_ROWS(scan_orders(rest), ORDER_COUNT, ORDER_ID_SUM);
}

TEST(in_reverse_a_limit_takes_the_last_rows) {
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_reverse(options));
    OK(pagehop_options_set_limit(options, 2));
    Rows rows = scan_orders(options);
    CHECK_ROWS(rows, 2, 1200 + 1199);
    CHECK(rows.first_ids[0] == 1200);
}

TEST(take_keeps_the_order_and_the_repeats) {
    PagehopFile *file = open_file(ORDERS_FILE);
    PagehopOptions *options = new_options();
    uint64_t positions[] = {2, 1499, 2, 0, 1500};
    Started started;
    OK(pagehop_file_take(file, positions, 4, options, &started.stream, &started.scan));
    Rows rows = finish(started);
    int32_t expected[] = {1203, 1200, 1203, 1201};
    CHECK(rows.count == 4);
    CHECK(memcmp(rows.first_ids, expected, sizeof expected) == 0);

    INVALID(pagehop_file_take(file, positions, 5, options, &started.stream, NULL), "no row 1500");
    pagehop_options_free(options);
    pagehop_file_free(file);
}

static struct ArrowSchema field_of(const char *format, const char *name) {
    struct ArrowSchema field = {.format = format, .name = name, .release = release_schema};
    field.flags = ARROW_FLAG_NULLABLE;
    return field;
}

static struct ArrowSchema struct_of(struct ArrowSchema **field) {
    struct ArrowSchema parent = {.format = "+s", .release = release_schema};
    parent.n_children = 1;
    parent.children = field;
    return parent;
}

static Rows scan_as(struct ArrowSchema field, uint64_t flags) {
    struct ArrowSchema *fields = &field;
    struct ArrowSchema schema = struct_of(&fields);
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_required_schema(options, &schema, flags, NULL, NULL));
    CHECK(schema.release != NULL);
    return scan_orders(options);
}

TEST(a_required_schema_matches_in_any_case_or_by_id) {
    CHECK(scan_as(field_of("i", "ORDER_ID"), 0).metrics.pages_read == 0);
    CHECK_ROWS(scan_as(field_of("i", "ORDER_ID"), PAGEHOP_MATCH_IGNORING_CASE), ORDER_COUNT, ORDER_ID_SUM);

    struct ArrowSchema renamed = field_of("i", "renamed");
    // One pair, with the little-endian length of its key and of its value before each.
    renamed.metadata = "\1\0\0\0" "\20\0\0\0" "PARQUET:field_id" "\1\0\0\0" "0";
    CHECK_ROWS(scan_as(renamed, PAGEHOP_MATCH_BY_FIELD_ID), ORDER_COUNT, ORDER_ID_SUM);
}

TEST(a_missing_column_gets_its_default) {
    struct ArrowSchema field = field_of("i", "added");
    struct ArrowSchema *fields = &field;
    struct ArrowSchema schema = struct_of(&fields);
    int32_t seven = 7;
    const void *buffers[] = {NULL, &seven};
    struct ArrowArray value = {.length = 1, .n_buffers = 2, .buffers = buffers, .release = release_array};
    struct ArrowArray *values = &value;
    struct ArrowArray defaults = {.length = 1, .n_buffers = 1, .buffers = buffers, .release = release_array};
    defaults.n_children = 1;
    defaults.children = &values;

    PagehopOptions *options = new_options();
    OK(pagehop_options_set_required_schema(options, &schema, 0, &schema, &defaults));
    CHECK(defaults.release == NULL);
    INVALID(pagehop_options_set_required_schema(options, &schema, 0, &schema, &defaults), "released");
    PagehopError *error = pagehop_options_set_required_schema(options, &schema, 4, NULL, NULL);
    FAILS(error, PAGEHOP_ERROR_UNSUPPORTED, "the flag 0x4");
    CHECK_ROWS(scan_orders(options), ORDER_COUNT, 7 * ORDER_COUNT);
}
