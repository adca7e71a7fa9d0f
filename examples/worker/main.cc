// An engine's worker. It reads splits that Java Paimon planned, and prints each row as a line of JSON.

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include "file_system.h"
#include "json.h"
#include "owned.h"

namespace {

constexpr char USAGE[] = "Usage: worker [--column NAME]... [--where SQL]... SCHEMA_JSON [SPLIT]...";

// What an engine's planner would send over the network. Java's splits hold no columns and no filter.
struct Task {
    std::vector<std::string> columns;
    std::vector<std::string> conditions;
    std::string schema_json;
    std::vector<std::string> splits;
};

std::string read_file(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) {
        throw std::runtime_error("cannot open " + path);
    }
    return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

Task parse_arguments(int count, char **arguments) {
    Task task;
    std::vector<std::string> files;
    for (int index = 1; index < count; index++) {
        std::string argument = arguments[index];
        bool has_value = index + 1 < count;
        if (argument == "--column" && has_value) {
            index++;
            task.columns.push_back(arguments[index]);
        } else if (argument == "--where" && has_value) {
            index++;
            task.conditions.push_back(arguments[index]);
        } else if (argument[0] == '-') {
            throw std::runtime_error(USAGE);
        } else {
            files.push_back(read_file(argument));
        }
    }
    if (files.empty()) {
        throw std::runtime_error(USAGE);
    }
    task.schema_json = files.front();
    task.splits.assign(files.begin() + 1, files.end());
    return task;
}

Handle<PagehopStorage> make_storage() {
    PagehopStorageOptions *new_options = nullptr;
    check(pagehop_storage_options_new(&new_options));
    Handle<PagehopStorageOptions> options(new_options, pagehop_storage_options_free);

    // Java names local files in both ways. An engine would mount "hdfs" or "s3" here.
    PagehopFileSystem file_system = local_file_system();
    check(pagehop_storage_options_mount(options.get(), "", &file_system));
    check(pagehop_storage_options_mount(options.get(), "file", &file_system));

    PagehopStorage *storage = nullptr;
    check(pagehop_storage_new(options.get(), &storage));
    return {storage, pagehop_storage_free};
}

void set_columns(PagehopOptions *options, const std::vector<std::string> &names) {
    std::vector<PagehopText> texts;
    for (const std::string &name : names) {
        texts.push_back(name.c_str());
    }
    std::vector<PagehopColumn> columns;
    for (const PagehopText &text : texts) {
        columns.push_back({&text, 1});
    }
    check(pagehop_options_set_columns(options, columns.data(), columns.size()));
}

void add_filter(PagehopOptions *options, const std::string &condition) {
    PagehopPredicate *parsed = nullptr;
    check(pagehop_predicate_parse(condition.c_str(), &parsed));
    Handle<PagehopPredicate> predicate(parsed, pagehop_predicate_free);
    check(pagehop_options_add_filter(options, predicate.get()));
}

Handle<PagehopOptions> make_options(const Task &task) {
    PagehopOptions *new_options = nullptr;
    check(pagehop_options_new(&new_options));
    Handle<PagehopOptions> options(new_options, pagehop_options_free);

    check(pagehop_options_set_strings(options.get(), PAGEHOP_STRINGS_UTF8));
    if (!task.columns.empty()) {
        set_columns(options.get(), task.columns);
    }
    for (const std::string &condition : task.conditions) {
        add_filter(options.get(), condition);
    }
    return options;
}

void print_rows(ArrowArrayStream &stream) {
    Owned<ArrowSchema> schema;
    if (stream.get_schema(&stream, &schema.value) != 0) {
        throw std::runtime_error(stream.get_last_error(&stream));
    }
    while (true) {
        Owned<ArrowArray> batch;
        if (stream.get_next(&stream, &batch.value) != 0) {
            throw std::runtime_error(stream.get_last_error(&stream));
        }
        bool is_end = batch.value.release == nullptr;
        if (is_end) {
            return;
        }
        std::string lines;
        for (int64_t row = 0; row < batch.value.length; row++) {
            append_json(lines, schema.value, batch.value, row);
            lines += '\n';
        }
        std::cout << lines;
    }
}

void print_metrics(const PagehopScan *scan) {
    PagehopMetrics metrics{};
    metrics.size = sizeof metrics;
    check(pagehop_scan_metrics(scan, &metrics));
    std::cerr << metrics.rows << " rows from " << metrics.files_read << " files; ";
    std::cerr << metrics.pages_read << " pages read, " << metrics.pages_skipped << " skipped\n";
}

void run(const Task &task) {
    Handle<PagehopStorage> storage = make_storage();
    Handle<PagehopOptions> options = make_options(task);
    for (const std::string &split : task.splits) {
        PagehopBytes bytes{reinterpret_cast<const uint8_t *>(split.data()), split.size()};
        const char *schema = task.schema_json.c_str();
        Owned<ArrowArrayStream> stream;
        PagehopScan *new_scan = nullptr;
        check(pagehop_java_split_scan(storage.get(), bytes, schema, options.get(), &stream.value, &new_scan));
        Handle<PagehopScan> scan(new_scan, pagehop_scan_free);

        print_rows(stream.value);
        print_metrics(scan.get());
    }
    if (!std::cout.flush()) {
        throw std::runtime_error("cannot write the rows");
    }
}

}  // namespace

int main(int count, char **arguments) {
    try {
        run(parse_arguments(count, arguments));
        return 0;
    } catch (const std::exception &error) {
        std::cerr << "worker: " << error.what() << '\n';
        return 1;
    }
}
