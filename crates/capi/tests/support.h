// What the tests share. They run in the folder format-tests, and their answers are DuckDB's.

#pragma once

#include <pagehop.h>
#include <stdatomic.h>

// 1,500 rows, whose ids begin with 1201, 1202, ... and end with 1199, 1200.
#define ORDERS_FILE "tables/orders/expected/latest.parquet"
// The same rows.
#define ORDERS_TABLE "tables/orders/table"
#define ORDER_COUNT 1500
#define ORDER_ID_SUM 1725750

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define COLUMN(name) ((PagehopColumn){(PagehopText[]){name}, 1})

// Defines a test, which main.c finds.
#define TEST(name) \
    static void name(void); \
    __attribute__((constructor)) static void register_##name(void) { register_test(#name, name); } \
    static void name(void)

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) check_error(call, PAGEHOP_OK, "", __FILE__, __LINE__)
// The call must fail with this kind, and have `cause` in its message.
#define FAILS(call, kind, cause) check_error(call, kind, cause, __FILE__, __LINE__)
#define INVALID(call, cause) FAILS(call, PAGEHOP_ERROR_INVALID_ARGUMENT, cause)
#define CHECK_ROWS(rows, count, sum) check_rows(rows, count, sum, __FILE__, __LINE__)

// What a stream has given. The first column is taken for the id if it has 32-bit integers.
typedef struct {
    int64_t count;
    int64_t id_sum;
    int32_t first_ids[4];
    int64_t batch_count;
    PagehopMetrics metrics;
} Rows;

// A scan that has been started.
typedef struct {
    struct ArrowArrayStream stream;
    PagehopScan *scan;
} Started;

// The context of the tests' callbacks.
typedef struct {
    atomic_int calls;
    atomic_int releases;
    atomic_llong amount;
} Counts;

void register_test(const char *name, void (*run)(void));

void check(bool holds, const char *condition, const char *file, int line);
void check_error(PagehopError *error, PagehopErrorKind kind, const char *cause, const char *file, int line);
void check_rows(Rows rows, int64_t count, int64_t id_sum, const char *file, int line);

void count_release(void *counts);
// For the Arrow structs that the tests build on the stack.
void release_schema(struct ArrowSchema *schema);
void release_array(struct ArrowArray *array);

PagehopBytes text_bytes(const char *text);
PagehopLiteral integer_literal(int64_t value);
PagehopLiteral text_literal(const char *text);
// The caller frees the data, which has a zero byte after its end.
PagehopBytes read_whole(const char *path);
int32_t id_at(const struct ArrowArray *batch, int64_t row);

PagehopStorage *new_storage(void);
PagehopStorageOptions *new_storage_options(void);
PagehopOptions *new_options(void);
PagehopPredicate *parse(const char *sql);
PagehopFile *open_file(const char *path);

// Each of these frees what it is given.
PagehopStorage *storage_with(PagehopStorageOptions *options);
PagehopOptions *options_with(PagehopPredicate *predicate);
Started start_file(PagehopFile *file, PagehopOptions *options);
Rows finish(Started started);
Rows scan_orders(PagehopOptions *options);
// The first batch must fail with this `errno`. Gives the scan's error.
PagehopError *failure_of(Started started, int code);
