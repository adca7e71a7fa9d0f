#include "file_system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace {

// No exception may reach pagehop, so the callbacks and their helpers are `noexcept`.
PagehopError *error_of(int code) noexcept {
    PagehopErrorKind kind = code == ENOENT ? PAGEHOP_ERROR_NOT_FOUND : PAGEHOP_ERROR_IO;
    return pagehop_error_new(kind, std::generic_category().message(code).c_str());
}

PagehopError *fill(int file, uint64_t offset, uint8_t *buffer, size_t length) noexcept {
    size_t done = 0;
    while (done < length) {
        ssize_t count = pread(file, buffer + done, length - done, static_cast<off_t>(offset + done));
        if (count > 0) {
            done += static_cast<size_t>(count);
        } else if (count == 0) {
            return pagehop_error_new(PAGEHOP_ERROR_IO, "the file ends too soon");
        } else if (errno != EINTR) {
            return error_of(errno);
        }
    }
    return nullptr;
}

// A table's files never change, so they need no version.
PagehopError *stat_file(void *, const char *path, uint64_t *length, uint64_t *) noexcept {
    struct stat status;
    if (stat(path, &status) != 0) {
        return error_of(errno);
    }
    *length = static_cast<uint64_t>(status.st_size);
    return nullptr;
}

PagehopError *read_file(void *, const char *path, uint64_t offset, uint8_t *buffer, size_t length) noexcept {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return error_of(errno);
    }
    PagehopError *error = fill(file, offset, buffer, length);
    close(file);
    return error;
}

// A split needs this only if its partition's folder is not spelt as Java expects.
PagehopError *list_folder(void *, const char *folder, PagehopListing *listing) noexcept {
    try {
        if (!std::filesystem::is_directory(folder)) {
            return nullptr;
        }
        for (const auto &entry : std::filesystem::directory_iterator(folder)) {
            std::string name = entry.path().filename();
            bool is_folder = entry.is_directory();
            uint64_t length = is_folder ? 0 : entry.file_size();
            PagehopError *error = pagehop_listing_add(listing, name.c_str(), is_folder, length);
            if (error != nullptr) {
                return error;
            }
        }
        return nullptr;
    } catch (const std::exception &error) {
        return pagehop_error_new(PAGEHOP_ERROR_IO, error.what());
    }
}

}  // namespace

PagehopFileSystem local_file_system() {
    PagehopFileSystem file_system{};
    file_system.size = sizeof file_system;
    file_system.stat = stat_file;
    file_system.read = read_file;
    file_system.list = list_folder;
    return file_system;
}
