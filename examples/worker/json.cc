#include "json.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string_view>

// In this file, an `index` counts from an array's start, and a `slot` from that of its buffers.

namespace {

constexpr char HEX_DIGITS[] = "0123456789abcdef";

bool starts_with(std::string_view text, std::string_view prefix) {
    return text.substr(0, prefix.size()) == prefix;
}

bool bit_at(const void *bitmap, int64_t slot) {
    uint8_t byte = static_cast<const uint8_t *>(bitmap)[slot / 8];
    return (byte >> (slot % 8) & 1) != 0;
}

// Reads the buffer after the validity, which has the values or the offsets. Arrow does not promise alignment.
template <typename T>
T value_at(const ArrowArray &array, int64_t slot) {
    T value;
    std::memcpy(&value, static_cast<const char *>(array.buffers[1]) + slot * sizeof(T), sizeof(T));
    return value;
}

std::string_view bytes_at(const ArrowArray &array, int64_t slot) {
    int32_t start = value_at<int32_t>(array, slot);
    int32_t end = value_at<int32_t>(array, slot + 1);
    return {static_cast<const char *>(array.buffers[2]) + start, static_cast<size_t>(end - start)};
}

void append_hex(std::string &out, unsigned char byte) {
    out += HEX_DIGITS[byte / 16];
    out += HEX_DIGITS[byte % 16];
}

void append_text(std::string &out, std::string_view text) {
    out += '"';
    for (char character : text) {
        if (character == '"' || character == '\\') {
            out += '\\';
            out += character;
        } else if (static_cast<unsigned char>(character) < ' ') {
            out += "\\u00";
            append_hex(out, character);
        } else {
            out += character;
        }
    }
    out += '"';
}

void append_binary(std::string &out, std::string_view bytes) {
    out += '"';
    for (char byte : bytes) {
        append_hex(out, byte);
    }
    out += '"';
}

// JSON has no numbers for NaN and the infinities.
void append_float(std::string &out, double value) {
    if (std::isnan(value)) {
        out += "\"nan\"";
        return;
    }
    if (std::isinf(value)) {
        out += value > 0 ? "\"inf\"" : "\"-inf\"";
        return;
    }
    char buffer[32];
    char *end = std::to_chars(buffer, buffer + sizeof buffer, value).ptr;
    std::string_view text(buffer, end - buffer);
    out += text;
    if (text.find_first_of(".e") == std::string_view::npos) {
        out += ".0";
    }
}

// The format is "d:PRECISION,SCALE".
void append_decimal(std::string &out, std::string_view format, __int128_t unscaled) {
    size_t scale = std::stoul(std::string(format.substr(format.find(',') + 1)));
    __uint128_t rest = unscaled < 0 ? -static_cast<__uint128_t>(unscaled) : unscaled;
    std::string digits;
    while (rest > 0 || digits.size() <= scale) {
        digits.insert(digits.begin(), static_cast<char>('0' + rest % 10));
        rest /= 10;
    }
    if (scale > 0) {
        digits.insert(digits.size() - scale, ".");
    }
    append_text(out, unscaled < 0 ? "-" + digits : digits);
}

// Zeros are appended to the digits, since a far timestamp has more nanoseconds than 64 bits can count.
void append_nanoseconds(std::string &out, int64_t ticks, char unit) {
    out += std::to_string(ticks);
    if (ticks == 0) {
        return;
    }
    if (unit == 's') {
        out += "000000000";
    } else if (unit == 'm') {
        out += "000000";
    } else if (unit == 'u') {
        out += "000";
    }
}

void append_list(std::string &out, const ArrowSchema &schema, const ArrowArray &array, int64_t start, int64_t end) {
    out += '[';
    for (int64_t index = start; index < end; index++) {
        if (index > start) {
            out += ',';
        }
        append_json(out, *schema.children[0], *array.children[0], index);
    }
    out += ']';
}

void append_struct(std::string &out, const ArrowSchema &schema, const ArrowArray &array, int64_t slot) {
    out += '{';
    for (int64_t field = 0; field < schema.n_children; field++) {
        if (field > 0) {
            out += ',';
        }
        append_text(out, schema.children[field]->name);
        out += ':';
        // A struct's offset applies to its fields, on top of their own.
        append_json(out, *schema.children[field], *array.children[field], slot);
    }
    out += '}';
}

}  // namespace

void append_json(std::string &out, const ArrowSchema &schema, const ArrowArray &array, int64_t index) {
    std::string_view format = schema.format;
    int64_t slot = array.offset + index;
    const void *validity = array.n_buffers > 0 ? array.buffers[0] : nullptr;
    if (validity != nullptr && !bit_at(validity, slot)) {
        out += "null";
    } else if (format == "b") {
        out += bit_at(array.buffers[1], slot) ? "true" : "false";
    } else if (format == "c") {
        out += std::to_string(value_at<int8_t>(array, slot));
    } else if (format == "s") {
        out += std::to_string(value_at<int16_t>(array, slot));
    } else if (format == "i" || format == "tdD") {
        out += std::to_string(value_at<int32_t>(array, slot));
    } else if (format == "l") {
        out += std::to_string(value_at<int64_t>(array, slot));
    } else if (format == "f") {
        append_float(out, value_at<float>(array, slot));
    } else if (format == "g") {
        append_float(out, value_at<double>(array, slot));
    } else if (format == "u") {
        append_text(out, bytes_at(array, slot));
    } else if (format == "z") {
        append_binary(out, bytes_at(array, slot));
    } else if (starts_with(format, "d:")) {
        append_decimal(out, format, value_at<__int128_t>(array, slot));
    } else if (format == "ttm") {
        append_nanoseconds(out, value_at<int32_t>(array, slot), format[2]);
    } else if (starts_with(format, "ts")) {
        append_nanoseconds(out, value_at<int64_t>(array, slot), format[2]);
    } else if (format == "+l" || format == "+m") {
        append_list(out, schema, array, value_at<int32_t>(array, slot), value_at<int32_t>(array, slot + 1));
    } else if (starts_with(format, "+w:")) {
        int64_t length = std::stoll(std::string(format.substr(3)));
        append_list(out, schema, array, slot * length, (slot + 1) * length);
    } else if (format == "+s") {
        append_struct(out, schema, array, slot);
    } else {
        throw std::runtime_error("cannot print values of the Arrow format " + std::string(format));
    }
}
