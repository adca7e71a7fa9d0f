// Reading through the engine's callbacks, and the settings of a storage.

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support.h"

// While it is set, reads fail.
static atomic_bool is_broken;
// While it is set, reads wait.
static atomic_bool is_stuck;

static PagehopError *stat_file(void *context, const char *path, uint64_t *length, uint64_t *version) {
    (void)context;
    struct stat status;
    if (stat(path, &status) != 0) {
        return pagehop_error_new(PAGEHOP_ERROR_NOT_FOUND, "the engine has no such file");
    }
    *length = status.st_size;
    *version = 1;
    return NULL;
}

static PagehopError *read_file(
    void *context, const char *path, uint64_t offset, uint8_t *buffer, size_t length) {
    while (is_stuck) {
        usleep(1000);
    }
    if (is_broken) {
        return pagehop_error_new(PAGEHOP_ERROR_IO, "the disk is on fire");
    }
    int file = open(path, O_RDONLY);
    if (file < 0) {
        return pagehop_error_new(PAGEHOP_ERROR_NOT_FOUND, "the engine has no such file");
    }
    CHECK(pread(file, buffer, length, offset) == (ssize_t)length);
    close(file);
    ((Counts *)context)->amount += length;
    return NULL;
}

static PagehopError *list_folder(void *context, const char *path, PagehopListing *listing) {
    ((Counts *)context)->calls++;
    INVALID(pagehop_listing_add(listing, "a/b", false, 0), "no name within a folder");
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return NULL;
    }
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        struct stat status;
        CHECK(fstatat(dirfd(folder), entry->d_name, &status, 0) == 0);
        if (entry->d_name[0] != '.') {
            OK(pagehop_listing_add(listing, entry->d_name, S_ISDIR(status.st_mode), status.st_size));
        }
    }
    closedir(folder);
    return NULL;
}

static PagehopError *read_orders(void *context, uint64_t offset, uint8_t *buffer, size_t length) {
    return read_file(context, ORDERS_FILE, offset, buffer, length);
}

static PagehopStorageOptions *mounted(Counts *counts) {
    PagehopFileSystem files = {sizeof files, counts, count_release, stat_file, read_file, list_folder};
    PagehopStorageOptions *options = new_storage_options();
    OK(pagehop_storage_options_mount(options, "engine://host", &files));
    return options;
}

// An I/O thread may be the last to let go of a file system.
static void await_release(Counts *counts) {
    while (counts->releases == 0) {
        usleep(1000);
    }
    CHECK(counts->releases == 1);
}

static PagehopFile *open_source(Counts *counts) {
    struct stat status;
    CHECK(stat(ORDERS_FILE, &status) == 0);
    PagehopSource source = {sizeof source, counts, count_release, read_orders, status.st_size};
    PagehopStorage *storage = new_storage();
    PagehopFile *file;
    OK(pagehop_file_open_source(storage, "the orders", &source, &file));
    pagehop_storage_free(storage);
    return file;
}

TEST(a_source_gives_all_the_bytes_that_are_read) {
    Counts counts = {0};
    Rows rows = finish(start_file(open_source(&counts), new_options()));
    CHECK_ROWS(rows, ORDER_COUNT, ORDER_ID_SUM);
    CHECK(counts.amount == (int64_t)rows.metrics.bytes_read);
    CHECK(counts.releases == 1);
}

TEST(a_sources_error_reaches_the_stream_with_the_files_name) {
    Counts counts = {0};
    PagehopFile *file = open_source(&counts);
    is_broken = true;
    PagehopError *error = failure_of(start_file(file, new_options()), EIO);
    CHECK(strstr(pagehop_error_message(error), "the orders") != NULL);
    FAILS(error, PAGEHOP_ERROR_IO, "the disk is on fire");
}

TEST(a_table_is_read_through_a_mounted_file_system) {
    Counts counts = {0};
    PagehopStorage *storage = storage_with(mounted(&counts));
    // Finding a snapshot by its time takes a listing.
    PagehopRevision revision = {.size = sizeof revision, .as_of_millis = 1798185416700};
    PagehopTable *table;
    OK(pagehop_table_open(storage, "engine://host/" ORDERS_TABLE, &revision, &table));
    pagehop_storage_free(storage);
    PagehopOptions *options = new_options();
    OK(pagehop_options_set_threads(options, 2));
    Started started;
    OK(pagehop_table_scan(table, options, &started.stream, &started.scan));
    pagehop_options_free(options);
    pagehop_table_free(table);
    CHECK(counts.releases == 0);

    CHECK_ROWS(finish(started), 2000, 2000 * 2001 / 2);
    CHECK(counts.calls > 0);
    await_release(&counts);
}

static atomic_int reads_under_way;

static PagehopError *read_alone(
    void *context, const char *path, uint64_t offset, uint8_t *buffer, size_t length) {
    reads_under_way++;
    // Time for another read to begin, if one may.
    usleep(20000);
    CHECK(reads_under_way == 1);
    reads_under_way--;
    return read_file(context, path, offset, buffer, length);
}

TEST(with_one_connection_reads_of_plain_paths_take_turns) {
    Counts counts = {0};
    PagehopFileSystem files = {sizeof files, &counts, count_release, stat_file, read_alone, list_folder};
    PagehopStorageOptions *settings = new_storage_options();
    OK(pagehop_storage_options_mount(settings, "", &files));
    OK(pagehop_storage_options_set_connections(settings, 1));
    PagehopStorage *storage = storage_with(settings);
    PagehopTable *table;
    OK(pagehop_table_open(storage, ORDERS_TABLE, NULL, &table));
    pagehop_storage_free(storage);
    PagehopOptions *options = new_options();
    Started started;
    OK(pagehop_table_scan(table, options, &started.stream, &started.scan));
    pagehop_options_free(options);
    pagehop_table_free(table);

    CHECK_ROWS(finish(started), ORDER_COUNT, ORDER_ID_SUM);
    CHECK(counts.amount > 0);
    await_release(&counts);
}

TEST(a_file_systems_errors_keep_their_kind) {
    Counts counts = {0};
    PagehopStorage *storage = storage_with(mounted(&counts));
    PagehopFile *file;
    FAILS(pagehop_file_open(storage, "engine://host/absent", &file), PAGEHOP_ERROR_NOT_FOUND, "no such file");
    is_broken = true;
    FAILS(pagehop_file_open(storage, "engine://host/" ORDERS_FILE, &file), PAGEHOP_ERROR_IO, "on fire");
    pagehop_storage_free(storage);
    await_release(&counts);
}

static uint64_t hits_of_third_scan(uint64_t cache_size) {
    Counts counts = {0};
    PagehopStorageOptions *options = mounted(&counts);
    OK(pagehop_storage_options_set_cache_size(options, cache_size));
    PagehopStorage *storage = storage_with(options);
    uint64_t hits = 0;
    for (int scan = 0; scan < 3; scan++) {
        PagehopFile *file;
        OK(pagehop_file_open(storage, "engine://host/" ORDERS_FILE, &file));
        hits = finish(start_file(file, new_options())).metrics.cache_hits;
    }
    pagehop_storage_free(storage);
    await_release(&counts);
    return hits;
}

TEST(a_file_with_a_version_is_cached) {
    CHECK(hits_of_third_scan(64 << 20) > 0);
    CHECK(hits_of_third_scan(0) == 0);
}

TEST(a_read_that_times_out_keeps_its_buffer_and_its_context) {
    Counts counts = {0};
    PagehopStorageOptions *options = mounted(&counts);
    // Long enough for the `stat` before the read, even on a busy machine.
    OK(pagehop_storage_options_set_timeout(options, 1000));
    OK(pagehop_storage_options_set_retries(options, 0));
    PagehopStorage *storage = storage_with(options);
    is_stuck = true;
    PagehopFile *file;
    PagehopError *error = pagehop_file_open(storage, "engine://host/" ORDERS_FILE, &file);
    FAILS(error, PAGEHOP_ERROR_IO, "within 1s (attempts: 1)");
    pagehop_storage_free(storage);
    CHECK(counts.releases == 0);

    is_stuck = false;
    await_release(&counts);
    CHECK(counts.amount > 0);
}

static void count_warning(void *context, const char *message) {
    CHECK(strstr(message, "endpiont") != NULL);
    ((Counts *)context)->calls++;
}

TEST(an_unknown_setting_is_a_warning) {
    Counts counts = {0};
    PagehopWarningHandler handler = {sizeof handler, &counts, count_release, count_warning};
    PagehopStorageOptions *options = new_storage_options();
    OK(pagehop_storage_options_set_warning_handler(options, &handler));
    OK(pagehop_storage_options_set(options, "region", "nowhere"));
    OK(pagehop_storage_options_set(options, "endpiont", "nowhere"));
    pagehop_storage_free(storage_with(options));
    CHECK(counts.calls == 1);
    CHECK(counts.releases == 1);
}
