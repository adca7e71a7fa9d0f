// Wrong arguments, and the structs of earlier and later releases.

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

TEST(null_pointers_are_errors) {
    PagehopStorage *storage = new_storage();
    PagehopOptions *options = new_options();
    PagehopFile *file = open_file(ORDERS_FILE);
    PagehopFile *no_file = file;
    PagehopPredicate *predicate;

    INVALID(pagehop_options_new(NULL), "`out` is NULL");
    INVALID(pagehop_file_open(NULL, ORDERS_FILE, &no_file), "`storage` is NULL");
    CHECK(no_file == NULL);
    INVALID(pagehop_file_open(storage, NULL, &no_file), "`location` is NULL");
    INVALID(pagehop_file_open_source(storage, "name", NULL, &no_file), "PagehopSource is NULL");
    INVALID(pagehop_file_row_count(file, NULL), "`out` is NULL");
    INVALID(pagehop_file_scan(file, options, NULL, NULL), "`stream` is NULL");
    INVALID(pagehop_options_set_limit(NULL, 1), "`options` is NULL");
    INVALID(pagehop_options_set_rows(options, NULL, 1), "`ranges` is NULL");
    INVALID(pagehop_options_add_deleted_bitmap(options, (PagehopBytes){NULL, 1}), "`bitmap` is NULL");
    INVALID(pagehop_options_set_required_schema(options, NULL, 0, NULL, NULL), "`schema` is NULL");
    INVALID(pagehop_predicate_is_null(COLUMN(NULL), &predicate), "name is NULL");
    INVALID(pagehop_predicate_in(COLUMN("a"), NULL, 1, &predicate), "PagehopLiteral is NULL");
    INVALID(pagehop_predicate_and((const PagehopPredicate *[]){NULL}, 1, &predicate), "a part is NULL");
    INVALID(pagehop_scan_error(NULL), "`scan` is NULL");
    INVALID(pagehop_error_new(PAGEHOP_ERROR_IO, NULL), "message is NULL");
    pagehop_file_free(NULL);

    Started started = start_file(file, options);
    INVALID(pagehop_scan_metrics(started.scan, NULL), "PagehopMetrics is NULL");
    CHECK(started.stream.get_next(NULL, NULL) == EINVAL);
    CHECK(started.stream.get_next(&started.stream, NULL) == EINVAL);
    INVALID(failure_of(started, EINVAL), "`out` is NULL");
    pagehop_storage_free(storage);
}

TEST(text_that_is_not_utf8_is_an_error) {
    PagehopPredicate *predicate;
    INVALID(pagehop_predicate_parse("a = '\xFF'", &predicate), "`sql` is not valid UTF-8");
    INVALID(pagehop_predicate_is_null(COLUMN("\xC3"), &predicate), "name is not valid UTF-8");
    INVALID(pagehop_predicate_like(COLUMN("a"), text_bytes("\xFF"), &predicate), "not valid UTF-8");
}

TEST(numbers_that_mean_nothing_are_errors) {
    PagehopOptions *options = new_options();
    PagehopLiteral one = integer_literal(1);
    PagehopPredicate *predicate;
    uint64_t position = 0;
    INVALID(pagehop_options_set_strings(options, 3), "3 is no type of strings");
    INVALID(pagehop_options_set_int96_digits(options, 4), "not 4");
    INVALID(pagehop_options_set_byte_range(options, (PagehopRange){2, 1}), "cannot end at 1");
    INVALID(pagehop_options_add_deleted_positions(options, &position, SIZE_MAX), "cannot have");
    INVALID(pagehop_predicate_compare(COLUMN("a"), 6, &one, &predicate), "6 is no comparison");
    INVALID(pagehop_predicate_is_null((PagehopColumn){NULL, 0}, &predicate), "at least one name");
    INVALID(pagehop_error_new(PAGEHOP_OK, "fine"), "0 is no kind of error");
    // None of it has changed the options.
    CHECK_ROWS(scan_orders(options), ORDER_COUNT, ORDER_ID_SUM);
}

TEST(a_scan_that_fails_to_start_leaves_nothing_to_free) {
    PagehopFile *file = open_file(ORDERS_FILE);
    PagehopOptions *options = options_with(parse("weight > 1"));
    Started started;
    memset(&started, 0xAB, sizeof started);
    INVALID(pagehop_file_scan(file, options, &started.stream, &started.scan), "weight");
    CHECK(started.stream.release == NULL);
    CHECK(started.scan == NULL);
    pagehop_options_free(options);
    pagehop_file_free(file);
}

// A copy of just `size` bytes, so that the sanitizer reports a copy of any more.
static void *on_heap(const void *bytes, size_t size) {
    return memcpy(malloc(size), bytes, size);
}

TEST(shorter_structs_are_read_as_far_as_they_go) {
    // As if `real` and `bytes` were yet to be added.
    typedef struct {
        size_t size;
        PagehopLiteralKind kind;
        int32_t scale;
        int64_t integer;
    } Earlier;
    Earlier given[] = {
        {sizeof(Earlier), PAGEHOP_LITERAL_INTEGER, 0, 1201},
        {sizeof(Earlier), PAGEHOP_LITERAL_INTEGER, 0, 1205},
    };
    PagehopLiteral *literals = on_heap(given, sizeof given);
    PagehopPredicate *predicate;
    OK(pagehop_predicate_in(COLUMN("order_id"), literals, 2, &predicate));
    CHECK_ROWS(scan_orders(options_with(predicate)), 2, 2406);
    free(literals);

    // What lies beyond the size counts as zero, so this is the empty text.
    PagehopLiteral cut = text_literal("west");
    cut.size = sizeof(Earlier);
    OK(pagehop_predicate_compare(COLUMN("region"), PAGEHOP_COMPARE_GT, &cut, &predicate));
    CHECK_ROWS(scan_orders(options_with(predicate)), ORDER_COUNT, ORDER_ID_SUM);
}

TEST(longer_structs_are_read_unless_they_set_what_is_new) {
    typedef struct {
        PagehopLiteral known;
        uint64_t added;
    } Later;
    Later given[] = {{integer_literal(1201), 0}, {integer_literal(1205), 0}};
    given[0].known.size = sizeof(Later);
    given[1].known.size = sizeof(Later);
    PagehopPredicate *predicate;
    OK(pagehop_predicate_in(COLUMN("order_id"), &given[0].known, 2, &predicate));
    CHECK_ROWS(scan_orders(options_with(predicate)), 2, 2406);

    given[1].added = 1;
    PagehopError *error = pagehop_predicate_in(COLUMN("order_id"), &given[0].known, 2, &predicate);
    FAILS(error, PAGEHOP_ERROR_UNSUPPORTED, "a later release");
}

TEST(a_size_that_is_unset_or_wrong_is_an_error) {
    PagehopLiteral literals[] = {integer_literal(1), integer_literal(2)};
    PagehopPredicate *predicate;
    literals[1].size = 16;
    INVALID(pagehop_predicate_in(COLUMN("a"), literals, 2, &predicate), "the same size");
    literals[0].size = 0;
    INVALID(pagehop_predicate_in(COLUMN("a"), literals, 1, &predicate), "cannot be 0");
    literals[0].size = 12;
    INVALID(pagehop_predicate_in(COLUMN("a"), literals, 1, &predicate), "cannot be 12");
}

TEST(metrics_fill_a_shorter_or_longer_struct_and_no_more) {
    Started started = start_file(open_file(ORDERS_FILE), new_options());
    struct ArrowArray batch;
    CHECK(started.stream.get_next(&started.stream, &batch) == 0);
    batch.release(&batch);

    PagehopMetrics earlier = {.size = offsetof(PagehopMetrics, bytes_read), .bytes_read = 77};
    OK(pagehop_scan_metrics(started.scan, &earlier));
    CHECK(earlier.size == offsetof(PagehopMetrics, bytes_read));
    CHECK(earlier.rows == ORDER_COUNT);
    CHECK(earlier.bytes_read == 77);

    struct {
        PagehopMetrics known;
        uint64_t added;
    } later = {.known.size = sizeof later, .added = 77};
    OK(pagehop_scan_metrics(started.scan, &later.known));
    CHECK(later.known.size == sizeof later);
    CHECK(later.known.rows == ORDER_COUNT);
    CHECK(later.added == 0);
    finish(started);
}

static void ignore_warning(void *context, const char *message) {
    (void)context;
    (void)message;
}

TEST(a_context_is_released_once_even_if_the_call_fails) {
    Counts counts = {0};
    PagehopStorageOptions *options = new_storage_options();
    PagehopWarningHandler handler = {sizeof handler, &counts, count_release, NULL};
    INVALID(pagehop_storage_options_set_warning_handler(options, &handler), "`warn` is NULL");
    CHECK(counts.releases == 1);

    handler.warn = ignore_warning;
    INVALID(pagehop_storage_options_set_warning_handler(NULL, &handler), "`options` is NULL");
    CHECK(counts.releases == 2);

    struct {
        PagehopWarningHandler known;
        uint64_t added;
    } later = {handler, 1};
    later.known.size = sizeof later;
    PagehopError *error = pagehop_storage_options_set_warning_handler(options, &later.known);
    FAILS(error, PAGEHOP_ERROR_UNSUPPORTED, "a later release");
    CHECK(counts.releases == 3);
    pagehop_storage_options_free(options);
    CHECK(counts.releases == 3);
}
