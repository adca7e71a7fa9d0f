// pagehop reads Parquet files and Apache Paimon tables as Arrow batches.
//
// These rules hold for every function.
//
// Errors     A function that returns a `PagehopError *` returns NULL on success. The caller frees an error. After
//            one, a new handle is NULL and a new stream is released. No panic reaches the caller.
// Arguments  They are borrowed for the call, and copied if they are needed later, unless "Ownership" says more.
//            An output must not overlap another argument.
//            NULL is an error, except for an array of no items, for a `_free` function, and where it is allowed
//            by name. Text that is not UTF-8 is an error. An array must have as many items as its count says.
// Handles    Each has a `_free` function. They may be freed in any order: what was made from one keeps what it needs.
// Threads    "Any" means from any threads at once. "Exclusive" means from any thread, while no other call uses the
//            first argument. "It blocks" means that it may wait for I/O.
// Structs    Zero a struct that begins with `size`, and set that to its `sizeof`. Later releases add fields at the
//            end. A field that the caller's struct lacks counts as zero. One that the library lacks must be zero,
//            or the call fails with `PAGEHOP_ERROR_UNSUPPORTED`.
// Callbacks  They are called from any threads, several at once, and must not throw or jump out. Their arguments
//            last until they return. They return NULL, or an error from `pagehop_error_new`, which pagehop frees.
//            A function that takes a context calls its `release`, unless that is NULL, exactly once: when nothing
//            needs the context any more, or at once if the function fails. Only a wrong `size` prevents that.
// Streams    They, and all of Arrow's structs, follow Arrow's C data and stream interfaces. Call a stream from one
//            thread at a time. `get_next` blocks. After an error, every call repeats it. Releasing a stream stops
//            its scan. A batch never changes, may outlast all else, and may be released on any thread.

#ifndef PAGEHOP_H
#define PAGEHOP_H

// Generated from the Rust source by crates/capi/generate-header. Do not edit it.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include "pagehop_arrow.h"

// A required field that has `PARQUET:field_id` in its metadata is matched by that id.
#define PAGEHOP_MATCH_BY_FIELD_ID 1

// Required fields are matched by their names in any case.
#define PAGEHOP_MATCH_IGNORING_CASE 2

// A test of one column may be run once on a dictionary, and on a null, in place of the rows. The answer must then
// depend on nothing but the value.
#define PAGEHOP_FILTER_ON_DICTIONARY 1

// The room that a retriever has for a key.
#define PAGEHOP_MAX_KEY_LENGTH 32

// Refuses whatever someone without keys could have forged, such as a file that is not encrypted.
#define PAGEHOP_KEYS_REQUIRE_AUTHENTICATION 1

// Ends scans from another thread, with `PAGEHOP_ERROR_CANCELLED`.
typedef struct PagehopCancelToken PagehopCancelToken;

// A failure: its kind, and a message that names its place.
typedef struct PagehopError PagehopError;

// An open Parquet file with its footer decoded. Keep it for further scans.
typedef struct PagehopFile PagehopFile;

// Collects what a file system finds in a folder.
typedef struct PagehopListing PagehopListing;

// Tightens running scans by what an engine learns late: a join's keys, or the bound of a top-k. It may test only
// columns that the scan returns. Rows that were under way still come, so the engine checks rows as well.
typedef struct PagehopLiveFilter PagehopLiveFilter;

// What to read, and how. By default: everything, on the calling thread. A scan copies them as it starts. A
// function that fails leaves them as they were.
typedef struct PagehopOptions PagehopOptions;

// The serialised splits of one scan of a table.
typedef struct PagehopPlan PagehopPlan;

// A condition on rows, which keeps a row only where it is true. It never changes, and whatever is given one
// makes its own copy. Its columns and types are checked when a scan starts.
typedef struct PagehopPredicate PagehopPredicate;

// The metrics and the error of a scan. It is apart from the stream, which an engine moves into its own Arrow
// library, and either may outlast the other. A function that starts a scan takes NULL if it is not wanted.
typedef struct PagehopScan PagehopScan;

// The way to local files, object stores and the engine's file systems. It has the connections and the cache, so
// make one and keep it.
typedef struct PagehopStorage PagehopStorage;

// The settings of a storage. A function that fails leaves them as they were.
typedef struct PagehopStorageOptions PagehopStorageOptions;

// One of the system tables of a Paimon table.
typedef struct PagehopSystemTable PagehopSystemTable;

// A Paimon table at one snapshot. Later commits do not change it.
typedef struct PagehopTable PagehopTable;

// One of `PAGEHOP_OK` and `PAGEHOP_ERROR_*`. Later releases may add more.
typedef uint32_t PagehopErrorKind;

// UTF-8 that ends in a zero byte.
typedef const char *PagehopText;

// Frees a context. It is called once, on any thread, after the last call of the callbacks beside it.
typedef void (*PagehopRelease)(void *context);

// A file's bytes, which must not change. They are read at the last moment, by the threads that decode them.
typedef struct {
    size_t size;
    void *context;
    PagehopRelease release;
    // Fills all of `buffer` with the bytes from `offset` on, or fails.
    PagehopError *(*read)(void *context, uint64_t offset, uint8_t *buffer, size_t length);
    // How many bytes the file has.
    uint64_t file_length;
} PagehopSource;

// A top-level column, or a field within it. Names are taken exactly, dots and all. This struct never grows.
typedef struct {
    // From the top-level column down.
    const PagehopText *names;
    // 1 for a top-level column.
    size_t name_count;
} PagehopColumn;

// An engine's account of memory.
typedef struct {
    size_t size;
    void *context;
    PagehopRelease release;
    // Sets `bytes` more aside, or returns false, which ends the scan with `PAGEHOP_ERROR_LIMIT`.
    bool (*try_grow)(void *context, uint64_t bytes);
    // Takes `bytes` back.
    void (*shrink)(void *context, uint64_t bytes);
} PagehopMemoryPool;

// One of `PAGEHOP_STRINGS_*`.
typedef uint32_t PagehopStrings;

// What a table's BLOB columns give. A descriptor is Paimon's `BlobDescriptor`: a URI, an offset and a length.
typedef uint32_t PagehopBlobs;

// From `start` up to `end`, which is left out. This struct never grows.
typedef struct {
    uint64_t start;
    uint64_t end;
} PagehopRange;

// Some bytes. This struct never grows.
typedef struct {
    // May be NULL if `length` is 0.
    const uint8_t *data;
    size_t length;
} PagehopBytes;

// A function that tests rows inside a scan. It sees only the rows that are still wanted, and the other columns
// are read only for those that it passes.
typedef struct {
    size_t size;
    void *context;
    PagehopRelease release;
    // Answers for each row of `batch`, a struct array of the filter's columns in the scan's types.
    //
    // `values` and `validity` are the bitmaps of a boolean array: row `i` has bit `i % 8` of byte `i / 8`. Set a
    // bit of `values`, which start clear, for true. Clear a bit of `validity`, which start set, for unknown.
    // pagehop releases `schema` and `batch` afterwards, unless the callback has moved or released them.
    PagehopError *(*test)(void *context,
                          struct ArrowSchema *schema,
                          struct ArrowArray *batch,
                          uint8_t *values,
                          uint8_t *validity);
    // Any of `PAGEHOP_FILTER_*`.
    uint64_t flags;
} PagehopRowFilter;

// One of `PAGEHOP_COMPARE_*`.
typedef uint32_t PagehopComparison;

// One of `PAGEHOP_LITERAL_*`, each of which says what fields it uses.
typedef uint32_t PagehopLiteralKind;

// A constant. Its type need not be the column's own, as long as the two compare.
typedef struct {
    size_t size;
    PagehopLiteralKind kind;
    int32_t scale;
    int64_t integer;
    double real;
    PagehopBytes bytes;
} PagehopLiteral;

// The work that a scan has done and avoided. The counts of skips are complete once it has ended.
typedef struct {
    size_t size;
    // Rows returned.
    uint64_t rows;
    // It includes the footer if this scan was the first on its file.
    uint64_t bytes_read;
    uint64_t requests;
    // Requests that repeated a failed one.
    uint64_t retries;
    // The most bytes at one time that were requested from a store and not yet let go of.
    uint64_t peak_fetched_bytes;
    // Data files of a table that were opened.
    uint64_t files_read;
    // Lost or corrupt data files that were passed over because a table's options say so.
    uint64_t files_ignored;
    uint64_t row_groups_read;
    uint64_t row_groups_skipped;
    // Data pages, from their file or from the cache.
    uint64_t pages_read;
    uint64_t pages_skipped;
    uint64_t dictionaries_read;
    uint64_t cache_hits;
    uint64_t cache_misses;
    // Column chunks read in sequence because their offset index contradicts itself.
    uint64_t indexes_rejected;
    // How far the scan has come, in stored rows.
    uint64_t rows_passed;
    // Rows not returned. The fields below divide them by reason.
    uint64_t rows_skipped;
    uint64_t rows_skipped_by_ranges;
    uint64_t rows_skipped_by_statistics;
    uint64_t rows_skipped_by_bloom_filter;
    uint64_t rows_skipped_by_page_index;
    uint64_t rows_skipped_by_deletes;
    uint64_t rows_skipped_by_filter;
    uint64_t rows_skipped_by_limit;
    uint64_t rows_skipped_by_file_index;
    uint64_t rows_skipped_by_merge;
} PagehopMetrics;

// Files that the engine reads by their paths.
//
// The callbacks may block. They run on pagehop's I/O threads, ahead of need and many at once. One that is under
// way at a timeout, or when its scan ends, is left to finish, and its buffer stays valid until then.
typedef struct {
    size_t size;
    void *context;
    PagehopRelease release;
    // Sets `*length`, or fails with `PAGEHOP_ERROR_NOT_FOUND` if there is no such file. It may set `*version` to a
    // number other than 0 that changes with the content, without which only a table's files are cached.
    PagehopError *(*stat)(void *context, const char *path, uint64_t *length, uint64_t *version);
    // Fills all of `buffer` with the bytes from `offset` on, or fails.
    PagehopError *(*read)(void *context, const char *path, uint64_t offset, uint8_t *buffer, size_t length);
    // Adds what lies directly in a folder to `listing`: nothing if it is missing. Tables and their splits
    // may need it. For single files it may be NULL.
    PagehopError *(*list)(void *context, const char *folder, PagehopListing *listing);
} PagehopFileSystem;

// Writes a key of 16, 24 or 32 bytes to `key`, and sets `*key_length`, which stays 0 if it has no such key.
// `column` is a leaf's path with dots, or NULL for the footer. `metadata` is what the writer stored to name the key.
typedef PagehopError *(*PagehopRetrieveKey)(void *context,
                                            const char *file,
                                            const char *column,
                                            PagehopBytes metadata,
                                            uint8_t *key,
                                            size_t *key_length);

// The keys of files under Parquet's modular encryption.
typedef struct {
    size_t size;
    void *context;
    PagehopRelease release;
    PagehopRetrieveKey retrieve;
    // Any of `PAGEHOP_KEYS_*`.
    uint64_t flags;
    // If it is not empty, the AAD prefix that every encrypted file must have.
    PagehopBytes aad_prefix;
} PagehopKeys;

// Receives warnings: of an unknown setting, say, or of a lost file that a table's options pass over.
typedef struct {
    size_t size;
    void *context;
    PagehopRelease release;
    void (*warn)(void *context, const char *message);
} PagehopWarningHandler;

// Which snapshot of a table to read. Set at most one of `snapshot_id`, `tag` and `as_of_millis`.
//
// A number that is 0 is not set, so with no tag it reads the latest snapshot.
typedef struct {
    size_t size;
    // NULL for the main branch.
    PagehopText branch;
    int64_t snapshot_id;
    PagehopText tag;
    // The newest snapshot that was committed by this time, in milliseconds since 1970.
    int64_t as_of_millis;
} PagehopRevision;

// No error.
#define PAGEHOP_OK 0

// The call is wrong: a NULL, an unknown column or a wrong key, say.
#define PAGEHOP_ERROR_INVALID_ARGUMENT 1

// The storage has failed.
#define PAGEHOP_ERROR_IO 2

// A file or table is not there.
#define PAGEHOP_ERROR_NOT_FOUND 3

// A file or split breaks its format.
#define PAGEHOP_ERROR_CORRUPT 4

// pagehop does not implement what is needed. An engine can fall back on another reader.
#define PAGEHOP_ERROR_UNSUPPORTED 5

// A stated limit is exceeded, or the memory pool is full.
#define PAGEHOP_ERROR_LIMIT 6

// The scan was cancelled.
#define PAGEHOP_ERROR_CANCELLED 7

// A bug in pagehop, which has panicked.
#define PAGEHOP_ERROR_INTERNAL 8

// Text and binary columns are views, the formats "vu" and "vz". This is the default and the quickest.
#define PAGEHOP_STRINGS_VIEW 0

// They have offsets, the formats "u" and "z".
#define PAGEHOP_STRINGS_UTF8 1

// They are dictionaries of "u" and "z", with 32-bit keys.
#define PAGEHOP_STRINGS_DICTIONARY 2

// The bytes of the blobs that the table stores, and descriptors of the others. This is the default.
#define PAGEHOP_BLOBS_STORED 0

// Descriptors of all blobs.
#define PAGEHOP_BLOBS_DESCRIPTORS 1

// The bytes of all blobs. A descriptor may name any file or URL, which is read with the storage's credentials.
#define PAGEHOP_BLOBS_CONTENTS 2

// `=`
#define PAGEHOP_COMPARE_EQ 0

// `!=`
#define PAGEHOP_COMPARE_NOT_EQ 1

// `<`
#define PAGEHOP_COMPARE_LT 2

// `<=`
#define PAGEHOP_COMPARE_LT_EQ 3

// `>`
#define PAGEHOP_COMPARE_GT 4

// `>=`
#define PAGEHOP_COMPARE_GT_EQ 5

// Compares as unknown with everything.
#define PAGEHOP_LITERAL_NULL 0

// True unless `integer` is 0.
#define PAGEHOP_LITERAL_BOOLEAN 1

// `integer`.
#define PAGEHOP_LITERAL_INTEGER 2

// `real`.
#define PAGEHOP_LITERAL_FLOAT 3

// 1 to 16 `bytes` of little-endian two's complement, divided by 10 to the power of `scale`.
#define PAGEHOP_LITERAL_DECIMAL 4

// An exact number of any size, with its digits in `bytes`: "-12.50".
#define PAGEHOP_LITERAL_NUMBER 5

// UTF-8 in `bytes`.
#define PAGEHOP_LITERAL_TEXT 6

// `bytes`.
#define PAGEHOP_LITERAL_BINARY 7

// `integer` days since 1970-01-01.
#define PAGEHOP_LITERAL_DATE 8

// `integer` ticks since midnight. `scale` is 0 for seconds, 3 for milliseconds, and so on up to 9.
#define PAGEHOP_LITERAL_TIME 9

// `integer` ticks since 1970-01-01, which is UTC if the column has a zone. `scale` is as for a time.
#define PAGEHOP_LITERAL_TIMESTAMP 10

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes an error for a callback to return. With a wrong argument, it makes an error about that.
//
// Ownership: the result is the caller's until a callback returns it. Threads: any.
PagehopError *pagehop_error_new(PagehopErrorKind kind, PagehopText message);

// The error's kind, or `PAGEHOP_OK` for NULL.
//
// Ownership: borrows. Threads: any.
PagehopErrorKind pagehop_error_kind(const PagehopError *error);

// The error's message in UTF-8, or "" for NULL.
//
// Ownership: the text lasts until the error is freed. Threads: any.
const char *pagehop_error_message(const PagehopError *error);

// Ownership: frees `error`. Threads: exclusive.
void pagehop_error_free(PagehopError *error);

// Opens a path or URL, and reads its footer unless `storage` has it cached.
//
// Ownership: the caller frees `*out`. Threads: any; it blocks.
PagehopError *pagehop_file_open(const PagehopStorage *storage, PagehopText location, PagehopFile **out);

// Opens a file that the engine reads itself. Errors call it `name`. Of `storage`, only the keys are used.
//
// Ownership: takes the source's context, and the caller frees `*out`. Threads: any; it blocks.
PagehopError *pagehop_file_open_source(const PagehopStorage *storage,
                                       PagehopText name,
                                       const PagehopSource *source,
                                       PagehopFile **out);

// Tells how many rows the file has.
//
// Ownership: borrows. Threads: any.
PagehopError *pagehop_file_row_count(const PagehopFile *file, uint64_t *out);

// Starts a scan, whose rows come in file order.
//
// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
PagehopError *pagehop_file_scan(const PagehopFile *file,
                                const PagehopOptions *options,
                                struct ArrowArrayStream *stream,
                                PagehopScan **scan);

// Starts a scan of the rows at these positions, in this order and as often as they are named. A position past
// the end is an error.
//
// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
PagehopError *pagehop_file_take(const PagehopFile *file,
                                const uint64_t *positions,
                                size_t position_count,
                                const PagehopOptions *options,
                                struct ArrowArrayStream *stream,
                                PagehopScan **scan);

// Ownership: frees `file`. Its scans go on. Threads: exclusive.
void pagehop_file_free(PagehopFile *file);

// Makes the default options.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_options_new(PagehopOptions **out);

// Ownership: frees `options`. Their scans go on. Threads: exclusive.
void pagehop_options_free(PagehopOptions *options);

// Returns these columns, in this order. A field returns its column with only that part inside. With no
// columns, batches carry only their length.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_columns(PagehopOptions *options,
                                          const PagehopColumn *columns,
                                          size_t column_count);

// Returns only the rows for which `predicate` is true, along with any given before.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_add_filter(PagehopOptions *options, const PagehopPredicate *predicate);

// Stops after this many rows. Each split applies it to its own.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_limit(PagehopOptions *options, uint64_t rows);

// Returns a file's rows last to first. A table's newer rows tend to come first.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_reverse(PagehopOptions *options);

// Adds a last column of this name with each row's position in its file.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_row_numbers(PagehopOptions *options, PagehopText name);

// For a plan: about how many stored bytes make a split; 128 MiB by default.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_split_size(PagehopOptions *options, uint64_t bytes);

// The most rows in a batch; 8,192 by default.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_batch_size(PagehopOptions *options, size_t rows);

// How many threads decode. With one, the default, that is the thread that calls `get_next`.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_threads(PagehopOptions *options, size_t threads);

// The memory for bytes fetched ahead and rows not yet handed out; 256 MiB by default.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_memory(PagehopOptions *options, uint64_t bytes);

// The most data files of a table that a scan has open at once; 256 by default.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_open_files(PagehopOptions *options, size_t count);

// Counts the memory that each scan holds against `pool`. A scan gives it all back when it ends.
//
// Ownership: takes the pool's context. Threads: exclusive.
PagehopError *pagehop_options_set_memory_pool(PagehopOptions *options, const PagehopMemoryPool *pool);

// Chooses the types of text and binary columns.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_strings(PagehopOptions *options, PagehopStrings strings);

// Chooses what a table's BLOB columns give.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_blobs(PagehopOptions *options, PagehopBlobs blobs);

// Reads INT96 timestamps with 0, 3, 6 or 9 digits of a second. Nine reach only from 1677 to 2262.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_int96_digits(PagehopOptions *options, uint32_t digits);

// For a file: reads it as if it had `schema`, which is a struct. Narrower types are widened, and missing fields
// are null. `flags` has any of `PAGEHOP_MATCH_*`.
//
// `defaults` and its schema may both be NULL. Otherwise it is a struct array of one row, whose fields give
// constants for the top-level columns of their names that the file lacks.
//
// Ownership: takes `defaults` even on failure, and borrows the schemas. Threads: exclusive.
PagehopError *pagehop_options_set_required_schema(PagehopOptions *options,
                                                  const struct ArrowSchema *schema,
                                                  uint64_t flags,
                                                  const struct ArrowSchema *defaults_schema,
                                                  struct ArrowArray *defaults);

// For a file: returns only the rows at these positions. Ranges may overlap, come in any order, and reach past
// the end.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_rows(PagehopOptions *options,
                                       const PagehopRange *ranges,
                                       size_t range_count);

// For a file: returns only the row groups whose middle lies within these bytes, as Spark and Hive divide it.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_byte_range(PagehopOptions *options, PagehopRange bytes);

// For a file: leaves out the rows at these positions, in any order, along with any given before.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_add_deleted_positions(PagehopOptions *options,
                                                    const uint64_t *positions,
                                                    size_t position_count);

// For a file: leaves out the rows in a bitmap of Roaring's portable format, 32-bit or 64-bit, along with any
// given before.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_add_deleted_bitmap(PagehopOptions *options, PagehopBytes bitmap);

// Makes a live filter that every row passes.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_live_filter_new(PagehopLiveFilter **out);

// Has rows pass `predicate` as well as all that was given before.
//
// Ownership: borrows. Threads: any, even while scans run.
PagehopError *pagehop_live_filter_tighten(const PagehopLiveFilter *filter, const PagehopPredicate *predicate);

// Puts `predicate` in the place of all that was given before. Rows that were skipped do not come back.
//
// Ownership: borrows. Threads: any, even while scans run.
PagehopError *pagehop_live_filter_replace(const PagehopLiveFilter *filter, const PagehopPredicate *predicate);

// Ownership: frees `filter`. Its options and scans keep what it has been given. Threads: exclusive.
void pagehop_live_filter_free(PagehopLiveFilter *filter);

// Lets `filter` tighten the scans that start with these options.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_live_filter(PagehopOptions *options, const PagehopLiveFilter *filter);

// Makes a token that has not been cancelled.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_cancel_token_new(PagehopCancelToken **out);

// Cancels the token's running scans and all its later ones. It does not wait for them.
//
// Ownership: borrows. Threads: any, even while scans run.
PagehopError *pagehop_cancel_token_cancel(const PagehopCancelToken *token);

// Ownership: frees `token`, which cancels nothing. Threads: exclusive.
void pagehop_cancel_token_free(PagehopCancelToken *token);

// Lets `token` cancel the scans that start with these options.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_options_set_cancel_token(PagehopOptions *options, const PagehopCancelToken *token);

// Parses a condition in SQL, as it would follow `WHERE`.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_parse(PagehopText sql, PagehopPredicate **out);

// All of `parts` hold. With none, it is true.
//
// Ownership: the caller frees `*out`, and the parts as before. Threads: any.
PagehopError *pagehop_predicate_and(const PagehopPredicate *const *parts,
                                    size_t part_count,
                                    PagehopPredicate **out);

// One of `parts` holds. With none, it is false.
//
// Ownership: the caller frees `*out`, and the parts as before. Threads: any.
PagehopError *pagehop_predicate_or(const PagehopPredicate *const *parts,
                                   size_t part_count,
                                   PagehopPredicate **out);

// The negation of `inner`. Unknown stays unknown.
//
// Ownership: the caller frees `*out`, and `inner` as before. Threads: any.
PagehopError *pagehop_predicate_not(const PagehopPredicate *inner, PagehopPredicate **out);

// Ownership: frees `predicate`. Threads: exclusive.
void pagehop_predicate_free(PagehopPredicate *predicate);

// True where `filter` says so of these top-level columns, of which there must be at least one.
//
// Ownership: takes the filter's context, and the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_callback(const PagehopText *columns,
                                         size_t column_count,
                                         const PagehopRowFilter *filter,
                                         PagehopPredicate **out);

// `column <comparison> literal`
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_compare(PagehopColumn column,
                                        PagehopComparison comparison,
                                        const PagehopLiteral *literal,
                                        PagehopPredicate **out);

// `left <comparison> right`
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_compare_columns(PagehopColumn left,
                                                PagehopComparison comparison,
                                                PagehopColumn right,
                                                PagehopPredicate **out);

// `column IN (literals)`
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_in(PagehopColumn column,
                                   const PagehopLiteral *literals,
                                   size_t literal_count,
                                   PagehopPredicate **out);

// `column IN (array)`, for the keys of a join. Nulls among them are left out.
//
// Ownership: takes `array` even on failure, and borrows `schema`. The caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_in_array(PagehopColumn column,
                                         const struct ArrowSchema *schema,
                                         struct ArrowArray *array,
                                         PagehopPredicate **out);

// `(columns) IN (tuples)`. `literals` has one tuple after another, each with a literal for each column.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_in_tuples(const PagehopColumn *columns,
                                          size_t column_count,
                                          const PagehopLiteral *literals,
                                          size_t literal_count,
                                          PagehopPredicate **out);

// `column IS NULL`
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_is_null(PagehopColumn column, PagehopPredicate **out);

// The column's text begins with `prefix`, which is UTF-8 and is taken literally.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_starts_with(PagehopColumn column,
                                            PagehopBytes prefix,
                                            PagehopPredicate **out);

// `column LIKE pattern`, in UTF-8. A backslash makes the next character stand for itself.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_like(PagehopColumn column, PagehopBytes pattern, PagehopPredicate **out);

// As `pagehop_predicate_like`, in any case.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_ilike(PagehopColumn column, PagehopBytes pattern, PagehopPredicate **out);

// The value of a top-level column may be in `bitset`: a split-block bloom filter as Parquet defines it, without
// a header.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_bloom_filter(PagehopText column,
                                             PagehopBytes bitset,
                                             PagehopPredicate **out);

// Neither true nor false, as `NULL = 1` is.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_predicate_unknown(PagehopPredicate **out);

// Fills in the work that the scan has done and avoided so far. Set `metrics->size` first.
//
// Ownership: borrows. Threads: any, even while the stream is being read.
PagehopError *pagehop_scan_metrics(const PagehopScan *scan, PagehopMetrics *metrics);

// The error that has ended the stream, or NULL if none has.
//
// Ownership: the caller frees the result. Threads: any, even while the stream is being read.
PagehopError *pagehop_scan_error(const PagehopScan *scan);

// Ownership: frees `scan`. Its stream goes on. Threads: exclusive.
void pagehop_scan_free(PagehopScan *scan);

// Plans a scan as splits, which carry the columns, types, filters and limit of `options`. Callbacks and bloom
// filters cannot be serialised, so give those to `pagehop_split_scan`.
//
// Ownership: the caller frees `*out`. Threads: any; it blocks.
PagehopError *pagehop_table_plan(const PagehopTable *table, const PagehopOptions *options, PagehopPlan **out);

// Gives the array of a plan's splits. Every later release reads their bytes.
//
// Ownership: the array and its bytes last until the plan is freed. Threads: any.
PagehopError *pagehop_plan_splits(const PagehopPlan *plan, const PagehopBytes **splits, size_t *split_count);

// Ownership: frees `plan`. Threads: exclusive.
void pagehop_plan_free(PagehopPlan *plan);

// Starts a scan of a table's split that pagehop planned. The filters and limit of `options` hold as well as the
// plan's, and any columns replace the plan's. The types and the row numbers stay as they were planned.
//
// A split names the files to read, so take one only from a planner that you trust.
//
// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
PagehopError *pagehop_split_scan(const PagehopStorage *storage,
                                 PagehopBytes split,
                                 const PagehopOptions *options,
                                 struct ArrowArrayStream *stream,
                                 PagehopScan **scan);

// Starts a scan of a split that Java Paimon planned: the bytes of `DataSplit.serialize` or
// `SplitSerializer.serialize`, with the JSON of the `TableSchema`. Java's bytes hold no columns and no filter, so
// those come from `options`.
//
// A split names the files to read, so take one only from a planner that you trust.
//
// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any; it blocks.
PagehopError *pagehop_java_split_scan(const PagehopStorage *storage,
                                      PagehopBytes split,
                                      PagehopText schema_json,
                                      const PagehopOptions *options,
                                      struct ArrowArrayStream *stream,
                                      PagehopScan **scan);

// Makes the default settings.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_storage_options_new(PagehopStorageOptions **out);

// Configures the service behind URLs, by OpenDAL's names, such as "endpoint", or by Paimon's or Hadoop's.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_storage_options_set(PagehopStorageOptions *options,
                                          PagehopText name,
                                          PagehopText value);

// The memory for the footers, manifests, indexes and pages that scans share; 128 MiB by default.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_storage_options_set_cache_size(PagehopStorageOptions *options, uint64_t bytes);

// The most requests in flight, over all scans; 64 by default.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_storage_options_set_connections(PagehopStorageOptions *options, size_t count);

// How long a store or a mounted file system may stay silent; 10 seconds by default.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_storage_options_set_timeout(PagehopStorageOptions *options, uint64_t millis);

// How often to try again after a timeout or a store's temporary error; 8 times by default, and after a timeout
// at most 3.
//
// Ownership: borrows. Threads: exclusive.
PagehopError *pagehop_storage_options_set_retries(PagehopStorageOptions *options,
                                                  uint32_t count);

// Ownership: frees `options`. Their storages go on. Threads: exclusive.
void pagehop_storage_options_free(PagehopStorageOptions *options);

// Makes a storage. `options` may be NULL for the defaults. Nothing is contacted until a file is opened.
//
// Ownership: the caller frees `*out`. Threads: any.
PagehopError *pagehop_storage_new(const PagehopStorageOptions *options, PagehopStorage **out);

// Ownership: frees `storage`. Its files, tables and scans go on. Threads: exclusive.
void pagehop_storage_free(PagehopStorage *storage);

// Reads the URLs that begin with `prefix` through `file_system`, whose paths are what follows the prefix.
// The prefix is a scheme such as "hdfs", a URL such as "hdfs://namenode:8020", or "" for plain paths.
//
// Ownership: takes the file system's context. Threads: exclusive.
PagehopError *pagehop_storage_options_mount(PagehopStorageOptions *options,
                                            PagehopText prefix,
                                            const PagehopFileSystem *file_system);

// Adds a file or folder by its own name, which has no slash. A folder's `length` is ignored.
//
// Ownership: borrows. The listing lasts until `list` returns. Threads: exclusive.
PagehopError *pagehop_listing_add(PagehopListing *listing, PagehopText name, bool is_folder, uint64_t length);

// Gives the keys for all that is read through the storage. Its cache holds what they decrypt, so callers with
// different rights need a storage each.
//
// Ownership: takes the keys' context. Threads: exclusive.
PagehopError *pagehop_storage_options_set_keys(PagehopStorageOptions *options, const PagehopKeys *keys);

// Sends the storage's warnings to `handler`. Without one they are dropped.
//
// Ownership: takes the handler's context. Threads: exclusive.
PagehopError *pagehop_storage_options_set_warning_handler(PagehopStorageOptions *options,
                                                          const PagehopWarningHandler *handler);

// Opens a system table of the table in a folder. `name` is what follows the `$` in Paimon's SQL, such as "files"
// or "audit_log". `revision` may be NULL for the latest snapshot.
//
// Ownership: the caller frees `*out`. Threads: any; it blocks.
PagehopError *pagehop_system_table_open(const PagehopStorage *storage,
                                        PagehopText location,
                                        PagehopText name,
                                        const PagehopRevision *revision,
                                        PagehopSystemTable **out);

// Starts a scan. Reading begins when the first batch is asked for.
//
// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
PagehopError *pagehop_system_table_scan(const PagehopSystemTable *table,
                                        const PagehopOptions *options,
                                        struct ArrowArrayStream *stream,
                                        PagehopScan **scan);

// Ownership: frees `table`. Its scans go on. Threads: exclusive.
void pagehop_system_table_free(PagehopSystemTable *table);

// Opens the table in a folder, given as a path or URL. `revision` may be NULL for the latest snapshot.
//
// Ownership: the caller frees `*out`. Threads: any; it blocks.
PagehopError *pagehop_table_open(const PagehopStorage *storage,
                                 PagehopText location,
                                 const PagehopRevision *revision,
                                 PagehopTable **out);

// Starts a scan, whose rows come in no promised order. It is planned when the first batch is asked for.
//
// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
PagehopError *pagehop_table_scan(const PagehopTable *table,
                                 const PagehopOptions *options,
                                 struct ArrowArrayStream *stream,
                                 PagehopScan **scan);

// Ownership: frees `table`. Its scans and plans go on. Threads: exclusive.
void pagehop_table_free(PagehopTable *table);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PAGEHOP_H */
