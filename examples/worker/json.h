// Arrow values as JSON, read straight from the C data interface. An engine would fill its own columns here.

#pragma once

#include <pagehop_arrow.h>

#include <string>

// Appends the value at `index`. It knows the types of Paimon's columns, with strings that have offsets.
//
// A date is a count of days, and a time or timestamp one of nanoseconds. A decimal is text, and so are
// bytes, in hexadecimal. A map is a list of its entries.
void append_json(std::string &out, const ArrowSchema &schema, const ArrowArray &array, int64_t index);
