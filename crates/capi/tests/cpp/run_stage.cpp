// As run_stage.c, but each thread has its own stage, and input and results both pass through Arrow.
#include <fstream>
#include <future>
#include <hitcube.hpp>
#include <list>
#include <sstream>

#include "arrow.h"

hitcube::Table through_arrow(const hitcube::TableView& table) {
    ArrowArray array;
    ArrowSchema schema;
    table.to_arrow(&array, &schema);
    auto again = hitcube::Table::from_arrow(&array, &schema);
    schema.release(&schema);
    if (array.release) throw std::logic_error("the array was not moved");
    return again;
}

template <class T>
void write(std::ofstream& file, hitcube::Span<T> values) {
    file.write(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

// Whether the column has this type. Any other must throw.
template <class T>
bool write_as(const hitcube::TableView& table, const std::string& name, const std::string& path) try {
    std::ofstream file(path);
    const hitcube_column column = table.describe(name);
    if (!column.offsets) return write(file, table.values<T>(name)), true;
    const auto lists = table.lists<T>(name);
    for (size_t row = 0; row < lists.size(); ++row) write(file, lists[row]);
    std::ofstream offsets(path + ".offsets");
    return write(offsets, hitcube::Span(column.offsets, column.length + 1)), true;
} catch (const hitcube::Error& error) {
    if (error.status() != HITCUBE_STATUS_BAD_ARGUMENT) throw;
    return false;
}

template <class... Types>
void write_column(const hitcube::TableView& table, const std::string& name, const std::string& path) {
    if ((write_as<Types>(table, name, path) || ...)) return;
    std::ofstream file(path);
    for (const char* text : table.values<const char*>(name)) file << text << '\n';
}

int main(int count, char** words) {
    std::list<std::string> bytes;
    std::vector<hitcube_column> columns;
    for (int word = 4; word + 1 < count; word += 2) {
        std::ostringstream all;
        all << std::ifstream(std::string("in/") + words[word]).rdbuf();
        const auto type = static_cast<hitcube_type>(std::stoi(words[word + 1]));
        columns.push_back({words[word], type, bytes.emplace_back(all.str()).data(), std::stoul(words[3]), 0, nullptr});
    }
    const hitcube::Table input = through_arrow(hitcube::Table(columns));
    const hitcube::Engine engine("cpu");

    const auto run = [&](int thread) {
        const hitcube::Table results = through_arrow(hitcube::Stage(engine, words[1], words[2]).run(input));
        for (const std::string& name : results.names()) {
            write_column<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float, double>(
                results, name, "out/" + std::to_string(thread) + "." + name);
        }
    };
    std::vector<std::future<void>> threads;
    for (int thread = 0; thread < 4; ++thread) threads.push_back(std::async(std::launch::async, run, thread));
    for (auto& thread : threads) thread.get();
}
