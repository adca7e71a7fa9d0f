// Encrypted files.

#include <stdlib.h>
#include <string.h>

#include "support.h"

// pyarrow wrote it, with the ids 1 to 10, one key for everything, and an AAD prefix that it does not store.
#define ENCRYPTED_FILE "../crates/capi/tests/encrypted.parquet"
#define KEY "0123456789abcdef"
#define AAD_PREFIX "tests"

// The context is the key as text. Without one, it fails.
static PagehopError *retrieve(void *context,
                              const char *file,
                              const char *column,
                              PagehopBytes metadata,
                              uint8_t *key,
                              size_t *length) {
    CHECK(strstr(file, ".parquet") != NULL);
    CHECK(column == NULL);
    CHECK(metadata.length == 0);
    if (context == NULL) {
        return pagehop_error_new(PAGEHOP_ERROR_IO, "the vault is shut");
    }
    *length = strlen(context);
    memcpy(key, context, *length);
    return NULL;
}

static PagehopStorage *storage_with_key(char *key, uint64_t flags) {
    PagehopKeys keys = {sizeof keys, key, NULL, retrieve, flags, text_bytes(AAD_PREFIX)};
    PagehopStorageOptions *options = new_storage_options();
    OK(pagehop_storage_options_set_keys(options, &keys));
    return storage_with(options);
}

static PagehopError *try_opening(const char *path, PagehopStorage *storage) {
    PagehopFile *file;
    PagehopError *error = pagehop_file_open(storage, path, &file);
    pagehop_file_free(file);
    pagehop_storage_free(storage);
    return error;
}

static PagehopError *read_memory(void *context, uint64_t offset, uint8_t *buffer, size_t length) {
    memcpy(buffer, (const uint8_t *)context + offset, length);
    return NULL;
}

TEST(a_storages_keys_open_a_file_and_a_source) {
    PagehopStorage *storage = storage_with_key(KEY, 0);
    PagehopFile *file;
    OK(pagehop_file_open(storage, ENCRYPTED_FILE, &file));
    CHECK_ROWS(finish(start_file(file, new_options())), 10, 55);

    PagehopBytes bytes = read_whole(ENCRYPTED_FILE);
    PagehopSource source = {sizeof source, (void *)bytes.data, free, read_memory, bytes.length};
    OK(pagehop_file_open_source(storage, "memory.parquet", &source, &file));
    CHECK_ROWS(finish(start_file(file, new_options())), 10, 55);
    pagehop_storage_free(storage);
}

TEST(a_key_that_is_missing_or_wrong_is_an_error) {
    FAILS(try_opening(ENCRYPTED_FILE, new_storage()), PAGEHOP_ERROR_UNSUPPORTED, "encrypt");
    INVALID(try_opening(ENCRYPTED_FILE, storage_with_key("", 0)), "key");
    INVALID(try_opening(ENCRYPTED_FILE, storage_with_key("fedcba9876543210", 0)), "key");
    FAILS(try_opening(ENCRYPTED_FILE, storage_with_key(NULL, 0)), PAGEHOP_ERROR_IO, "the vault is shut");
}

TEST(authentication_can_be_required) {
    OK(try_opening(ORDERS_FILE, storage_with_key(KEY, 0)));
    OK(try_opening(ENCRYPTED_FILE, storage_with_key(KEY, PAGEHOP_KEYS_REQUIRE_AUTHENTICATION)));
    PagehopStorage *strict = storage_with_key(KEY, PAGEHOP_KEYS_REQUIRE_AUTHENTICATION);
    INVALID(try_opening(ORDERS_FILE, strict), "not encrypted");
}
