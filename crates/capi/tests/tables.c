// Tables and their splits.

#include <stdlib.h>

#include "support.h"

static PagehopTable *open_table(const char *location, const PagehopRevision *revision) {
    PagehopStorage *storage = new_storage();
    PagehopTable *table;
    OK(pagehop_table_open(storage, location, revision, &table));
    pagehop_storage_free(storage);
    return table;
}

static Rows scan_table(PagehopTable *table) {
    PagehopOptions *options = new_options();
    Started started;
    OK(pagehop_table_scan(table, options, &started.stream, &started.scan));
    pagehop_options_free(options);
    pagehop_table_free(table);
    return finish(started);
}

TEST(a_table_is_read_at_the_revision_asked_for) {
    CHECK_ROWS(scan_table(open_table(ORDERS_TABLE, NULL)), ORDER_COUNT, ORDER_ID_SUM);
    PagehopRevision second = {.size = sizeof second, .snapshot_id = 2};
    CHECK(scan_table(open_table(ORDERS_TABLE, &second)).count == 2000);
    PagehopRevision at_second = {.size = sizeof at_second, .as_of_millis = 1798185416700};
    CHECK(scan_table(open_table(ORDERS_TABLE, &at_second)).count == 2000);
    PagehopRevision tagged = {.size = sizeof tagged, .tag = "launch"};
    CHECK(scan_table(open_table("tables/events/table", &tagged)).count == 300);

    PagehopStorage *storage = new_storage();
    PagehopTable *table;
    tagged.snapshot_id = 1;
    INVALID(pagehop_table_open(storage, ORDERS_TABLE, &tagged, &table), "at most one");
    PagehopRevision on_branch = {.size = sizeof on_branch, .branch = "absent"};
    INVALID(pagehop_table_open(storage, ORDERS_TABLE, &on_branch, &table), "absent");
    pagehop_storage_free(storage);
}

TEST(a_system_table_is_scanned_like_any_other) {
    PagehopStorage *storage = new_storage();
    PagehopSystemTable *table;
    PagehopRevision second = {.size = sizeof second, .snapshot_id = 2};
    OK(pagehop_system_table_open(storage, ORDERS_TABLE, "files", &second, &table));
    PagehopOptions *options = options_with(parse("level = 5"));
    OK(pagehop_options_set_columns(options, &COLUMN("level"), 1));
    Started started;
    OK(pagehop_system_table_scan(table, options, &started.stream, &started.scan));
    pagehop_options_free(options);
    pagehop_system_table_free(table);
    CHECK_ROWS(finish(started), 2, 10);

    INVALID(pagehop_system_table_open(storage, ORDERS_TABLE, "file", NULL, &table), "there are $snapshots");
    INVALID(pagehop_system_table_open(storage, ORDERS_TABLE, NULL, NULL, &table), "`name`");
    pagehop_storage_free(storage);
}

// How many bytes a scan of one column of blobs reads.
static uint64_t bytes_read_for_blobs(PagehopBlobs blobs) {
    PagehopTable *table = open_table("newer-tables/blob_updated/table", NULL);
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_columns(options, &COLUMN("sound"), 1));
    OK(pagehop_options_set_blobs(options, blobs));
    INVALID(pagehop_options_set_blobs(options, 3), "no form of blobs");
    Started started;
    OK(pagehop_table_scan(table, options, &started.stream, &started.scan));
    pagehop_options_free(options);
    pagehop_table_free(table);
    Rows rows = finish(started);
    CHECK(rows.count == 700);
    return rows.metrics.bytes_read;
}

TEST(descriptors_save_reading_the_blobs) {
    CHECK(bytes_read_for_blobs(PAGEHOP_BLOBS_DESCRIPTORS) < bytes_read_for_blobs(PAGEHOP_BLOBS_STORED));
}

TEST(planned_splits_keep_their_filter_and_take_other_columns) {
    PagehopTable *table = open_table(ORDERS_TABLE, NULL);
    PagehopOptions *planning = options_with(parse("product = 'mug'"));
    OK(pagehop_options_set_columns(planning, &COLUMN("price"), 1));
    PagehopPlan *plan;
    OK(pagehop_options_set_split_size(planning, 1));
    OK(pagehop_table_plan(table, planning, &plan));
    pagehop_options_free(planning);
    pagehop_table_free(table);
    const PagehopBytes *splits;
    size_t split_count;
    OK(pagehop_plan_splits(plan, &splits, &split_count));
    CHECK(split_count > 1);

    PagehopStorage *storage = new_storage();
    PagehopOptions *reading = new_options();
    OK(pagehop_options_set_columns(reading, &COLUMN("order_id"), 1));
    Rows all = {0};
    Started started;
    for (size_t index = 0; index < split_count; index++) {
        OK(pagehop_split_scan(storage, splits[index], reading, &started.stream, &started.scan));
        Rows rows = finish(started);
        all.count += rows.count;
        all.id_sum += rows.id_sum;
    }
    CHECK_ROWS(all, 300, 344850);

    PagehopBytes cut = {splits[0].data, splits[0].length - 1};
    FAILS(pagehop_split_scan(storage, cut, reading, &started.stream, NULL), PAGEHOP_ERROR_CORRUPT, "split");
    OK(pagehop_options_set_rows(reading, &(PagehopRange){0, 1}, 1));
    INVALID(pagehop_split_scan(storage, splits[0], reading, &started.stream, NULL), "for a single file");
    pagehop_options_free(reading);
    pagehop_storage_free(storage);
    pagehop_plan_free(plan);
}

TEST(a_java_split_takes_the_engines_filter) {
    PagehopStorage *storage = new_storage();
    PagehopOptions *options = options_with(parse("status = 'returned'"));
    PagehopBytes schema = read_whole("java-splits/orders/schema.json");
    PagehopBytes west = read_whole("java-splits/orders/0.framed");
    const char *json = (const char *)schema.data;
    Started started;
    OK(pagehop_java_split_scan(storage, west, json, options, &started.stream, &started.scan));
    CHECK_ROWS(finish(started), 8, 13092);

    west.length -= 10;
    PagehopError *error = pagehop_java_split_scan(storage, west, json, options, &started.stream, NULL);
    FAILS(error, PAGEHOP_ERROR_CORRUPT, "split");
    free((void *)schema.data);
    free((void *)west.data);
    pagehop_options_free(options);
    pagehop_storage_free(storage);
}
