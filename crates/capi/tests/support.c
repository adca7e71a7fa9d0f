#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A failed test has freed nothing, so it leaves without the check for leaks.
static void fail(void) {
    _Exit(1);
}

void check(bool holds, const char *condition, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
        fail();
    }
}

void check_error(PagehopError *error, PagehopErrorKind kind, const char *cause, const char *file, int line) {
    const char *message = pagehop_error_message(error);
    if (pagehop_error_kind(error) != kind || strstr(message, cause) == NULL) {
        fprintf(stderr, "%s:%d: expected kind %u and \"%s\", ", file, line, kind, cause);
        fprintf(stderr, "found kind %u and \"%s\"\n", pagehop_error_kind(error), message);
        fail();
    }
    pagehop_error_free(error);
}

void check_rows(Rows rows, int64_t count, int64_t id_sum, const char *file, int line) {
    if (rows.count != count || rows.id_sum != id_sum) {
        fprintf(stderr, "%s:%d: found %ld rows whose ids sum to %ld\n", file, line, rows.count, rows.id_sum);
        fail();
    }
}

void count_release(void *counts) {
    ((Counts *)counts)->releases++;
}

void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

void release_array(struct ArrowArray *array) {
    array->release = NULL;
}

PagehopBytes text_bytes(const char *text) {
    return (PagehopBytes){(const uint8_t *)text, strlen(text)};
}

PagehopLiteral integer_literal(int64_t value) {
    PagehopLiteral literal = {.size = sizeof literal, .kind = PAGEHOP_LITERAL_INTEGER};
    literal.integer = value;
    return literal;
}

PagehopLiteral text_literal(const char *text) {
    PagehopLiteral literal = {.size = sizeof literal, .kind = PAGEHOP_LITERAL_TEXT};
    literal.bytes = text_bytes(text);
    return literal;
}

PagehopBytes read_whole(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file != NULL);
    fseek(file, 0, SEEK_END);
    size_t length = ftell(file);
    rewind(file);
    uint8_t *data = calloc(length + 1, 1);
    CHECK(fread(data, 1, length, file) == length);
    fclose(file);
    return (PagehopBytes){data, length};
}

int32_t id_at(const struct ArrowArray *batch, int64_t row) {
    const struct ArrowArray *column = batch->children[0];
    const int32_t *ids = column->buffers[1];
    return ids[batch->offset + column->offset + row];
}

PagehopStorage *new_storage(void) {
    PagehopStorage *storage;
    OK(pagehop_storage_new(NULL, &storage));
    return storage;
}

PagehopStorageOptions *new_storage_options(void) {
    PagehopStorageOptions *options;
    OK(pagehop_storage_options_new(&options));
    return options;
}

PagehopOptions *new_options(void) {
    PagehopOptions *options;
    OK(pagehop_options_new(&options));
    return options;
}

PagehopPredicate *parse(const char *sql) {
    PagehopPredicate *predicate;
    OK(pagehop_predicate_parse(sql, &predicate));
    return predicate;
}

PagehopFile *open_file(const char *path) {
    PagehopStorage *storage = new_storage();
    PagehopFile *file;
    OK(pagehop_file_open(storage, path, &file));
    pagehop_storage_free(storage);
    return file;
}

PagehopStorage *storage_with(PagehopStorageOptions *options) {
    PagehopStorage *storage;
    OK(pagehop_storage_new(options, &storage));
    pagehop_storage_options_free(options);
    return storage;
}

PagehopOptions *options_with(PagehopPredicate *predicate) {
    PagehopOptions *options = new_options();
    OK(pagehop_options_add_filter(options, predicate));
    pagehop_predicate_free(predicate);
    return options;
}

Started start_file(PagehopFile *file, PagehopOptions *options) {
    Started started;
    OK(pagehop_file_scan(file, options, &started.stream, &started.scan));
    pagehop_file_free(file);
    pagehop_options_free(options);
    return started;
}

static void add_batch(Rows *rows, const struct ArrowArray *batch, bool has_ids) {
    for (int64_t row = 0; has_ids && row < batch->length; row++) {
        rows->id_sum += id_at(batch, row);
        if (rows->count + row < (int64_t)COUNT_OF(rows->first_ids)) {
            rows->first_ids[rows->count + row] = id_at(batch, row);
        }
    }
    rows->count += batch->length;
    rows->batch_count++;
}

Rows finish(Started started) {
    struct ArrowArrayStream *stream = &started.stream;
    struct ArrowSchema schema;
    CHECK(stream->get_schema(stream, &schema) == 0);
    bool has_ids = schema.n_children > 0 && strcmp(schema.children[0]->format, "i") == 0;
    schema.release(&schema);

    Rows rows = {.metrics.size = sizeof(PagehopMetrics)};
    struct ArrowArray batch;
    while (stream->get_next(stream, &batch) == 0 && batch.release != NULL) {
        add_batch(&rows, &batch, has_ids);
        batch.release(&batch);
    }
    stream->release(stream);
    CHECK(stream->release == NULL);
    OK(pagehop_scan_error(started.scan));
    OK(pagehop_scan_metrics(started.scan, &rows.metrics));
    pagehop_scan_free(started.scan);
    return rows;
}

Rows scan_orders(PagehopOptions *options) {
    return finish(start_file(open_file(ORDERS_FILE), options));
}

PagehopError *failure_of(Started started, int code) {
    struct ArrowArrayStream *stream = &started.stream;
    struct ArrowArray batch;
    CHECK(stream->get_next(stream, &batch) == code);
    // Asking again must not look like the end of the rows.
    CHECK(stream->get_next(stream, &batch) == code);
    PagehopError *error = pagehop_scan_error(started.scan);
    CHECK(strcmp(stream->get_last_error(stream), pagehop_error_message(error)) == 0);
    stream->release(stream);
    pagehop_scan_free(started.scan);
    return error;
}
