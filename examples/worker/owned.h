// pagehop's errors as exceptions, and its handles and Arrow's structs as objects that free themselves.

#pragma once

#include <pagehop.h>

#include <memory>
#include <stdexcept>

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T *)>;

inline void check(PagehopError *returned) {
    Handle<PagehopError> error(returned, pagehop_error_free);
    if (error) {
        throw std::runtime_error(pagehop_error_message(error.get()));
    }
}

// An ArrowSchema, ArrowArray or ArrowArrayStream.
template <typename T>
struct Owned {
    T value{};

    Owned() = default;
    Owned(const Owned &) = delete;
    Owned &operator=(const Owned &) = delete;

    ~Owned() {
        if (value.release != nullptr) {
            value.release(&value);
        }
    }
};
