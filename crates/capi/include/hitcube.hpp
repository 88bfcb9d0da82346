// hitcube for C++17: objects that free themselves, typed columns and exceptions.
// The comments in hitcube.h describe each call.
#ifndef HITCUBE_HPP
#define HITCUBE_HPP

#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "hitcube.h"

namespace hitcube {

// What every call throws.
class Error : public std::runtime_error {
public:
    Error(hitcube_status status, const std::string& message) : runtime_error(message), status_(status) {}
    hitcube_status status() const noexcept { return status_; }

private:
    hitcube_status status_;
};

namespace detail {

inline void check(hitcube_status status) {
    if (status != HITCUBE_STATUS_OK) throw Error(status, hitcube_last_error());
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The object that `make` returns through its last argument.
template <class T, class Make, class... Arguments>
Owned<T> create(void (*free)(T*), Make make, Arguments... arguments) {
    T* object = nullptr;
    check(make(arguments..., &object));
    return {object, free};
}

// The texts that `get` gives for 0, 1 and so on.
template <class T>
std::vector<std::string> texts(const char* (*get)(const T*, size_t), const T* object) {
    std::vector<std::string> all;
    while (const char* text = get(object, all.size())) all.emplace_back(text);
    return all;
}

template <class T>
constexpr hitcube_type type_of() {
    if constexpr (std::is_same_v<T, const char*>) {
        return HITCUBE_TEXT;
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
        return sizeof(T) == 4 ? HITCUBE_FLOAT32 : HITCUBE_FLOAT64;
    } else {
        static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "a column holds integers, floats or doubles");
        constexpr hitcube_type first = std::is_signed_v<T> ? HITCUBE_INT8 : HITCUBE_UINT8;
        return first + (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    }
}

inline const char* name_of(hitcube_type type) {
    static const char* const names[] = {"int8_t",   "int16_t",  "int32_t", "int64_t", "uint8_t", "uint16_t",
                                        "uint32_t", "uint64_t", "half",    "float",   "double",  "const char*"};
    return type - HITCUBE_INT8 < std::size(names) ? names[type - HITCUBE_INT8] : "a newer type";
}

}  // namespace detail

// Values that a table owns.
template <class T>
class Span {
public:
    Span(const T* data, size_t size) : data_(data), size_(size) {}
    const T* data() const { return data_; }
    size_t size() const { return size_; }
    const T* begin() const { return data_; }
    const T* end() const { return data_ + size_; }
    const T& operator[](size_t index) const { return data_[index]; }

private:
    const T* data_;
    size_t size_;
};

// A list of values for each row, such as each track's hits.
template <class T>
class Lists {
public:
    explicit Lists(const hitcube_column& column) : column_(column) {}
    size_t size() const { return column_.length; }
    Span<T> operator[](size_t row) const {
        const size_t* ends = column_.offsets + row;
        return {static_cast<const T*>(column_.data) + ends[0], ends[1] - ends[0]};
    }

private:
    hitcube_column column_;
};

// A column of `length` values, which stay the caller's.
template <class T>
hitcube_column column(const char* name, const T* data, size_t length, size_t stride = 0) {
    return {name, detail::type_of<T>(), data, length, stride, nullptr};
}

// The same of a vector, an array or a span.
template <class Values>
hitcube_column column(const char* name, const Values& values) {
    return column(name, std::data(values), std::size(values));
}

// The same of one member of each struct, as in column("x", hits, &Hit::x).
template <class Records, class T, class Record>
hitcube_column column(const char* name, const Records& records, T Record::*member) {
    const auto* first = std::data(records);
    const size_t length = std::size(records);
    return column<T>(name, length ? &(first->*member) : nullptr, length, sizeof(*first));
}

// The column would outlive a temporary vector.
template <class T, class... Member>
hitcube_column column(const char* name, std::vector<T>&& values, Member... member) = delete;

// A table that something else owns.
class TableView {
public:
    explicit TableView(const hitcube_table* table) : table_(table) {}
    const hitcube_table* get() const { return table_; }
    size_t rows() const { return hitcube_table_rows(table_); }
    std::vector<std::string> names() const { return detail::texts(hitcube_table_column_name, table_); }

    // A column of any type.
    hitcube_column describe(const std::string& name) const {
        hitcube_column found;
        detail::check(hitcube_table_column(table_, name.c_str(), &found));
        return found;
    }

    // A column with one value in each row. It must have exactly this type.
    template <class T>
    Span<T> values(const std::string& name) const {
        const hitcube_column found = expect(name, detail::type_of<T>(), false);
        return {static_cast<const T*>(found.data), found.length};
    }

    // Likewise, one with a list in each row.
    template <class T>
    Lists<T> lists(const std::string& name) const {
        return Lists<T>(expect(name, detail::type_of<T>(), true));
    }

    void to_arrow(ArrowArray* array, ArrowSchema* schema) const {
        detail::check(hitcube_table_to_arrow(table_, array, schema));
    }

private:
    hitcube_column expect(const std::string& name, hitcube_type type, bool has_lists) const {
        const hitcube_column found = describe(name);
        if (found.type == type && (found.offsets != nullptr) == has_lists) return found;
        const std::string call = found.offsets ? "lists<" : "values<";
        throw Error(HITCUBE_STATUS_BAD_ARGUMENT,
                    "the column `" + name + "` needs " + call + detail::name_of(found.type) + ">");
    }

    const hitcube_table* table_;
};

// Input. The values of its columns must outlive it.
class Table : public TableView {
public:
    Table(std::initializer_list<hitcube_column> columns) : Table(columns.begin(), columns.size()) {}
    explicit Table(const std::vector<hitcube_column>& columns) : Table(columns.data(), columns.size()) {}

    // It takes `array` over. `schema` stays the caller's.
    static Table from_arrow(ArrowArray* array, const ArrowSchema* schema) {
        return Table(detail::create(hitcube_table_free, hitcube_table_from_arrow, array, schema));
    }

private:
    Table(const hitcube_column* columns, size_t count)
        : Table(detail::create(hitcube_table_free, hitcube_table_from_columns, columns, count)) {}
    explicit Table(detail::Owned<hitcube_table> table) : TableView(table.get()), owned_(std::move(table)) {}

    detail::Owned<hitcube_table> owned_;
};

// The main table of a run, with its further tables and its warnings.
class Results : public TableView {
public:
    // What these give lives only as long as the results. So give those a name first.
    hitcube_column describe(const std::string& name) const& { return TableView::describe(name); }
    hitcube_column describe(const std::string& name) const&& = delete;
    template <class T>
    Span<T> values(const std::string& name) const& { return TableView::values<T>(name); }
    template <class T>
    Span<T> values(const std::string& name) const&& = delete;
    template <class T>
    Lists<T> lists(const std::string& name) const& { return TableView::lists<T>(name); }
    template <class T>
    Lists<T> lists(const std::string& name) const&& = delete;

    // "residuals", "vertices" or "particles".
    TableView table(const std::string& name) const& { return TableView(find(owned_.get(), name.c_str())); }
    TableView table(const std::string& name) const&& = delete;

    std::vector<std::string> warnings() const { return detail::texts(hitcube_results_warning, get_results()); }

    // JSON, or empty unless the settings say `summary = true`.
    std::string summary() const {
        const char* text = hitcube_results_summary(get_results());
        return text ? text : "";
    }

private:
    friend class Stage;
    explicit Results(detail::Owned<hitcube_results> results)
        : TableView(find(results.get(), nullptr)), owned_(std::move(results)) {}
    const hitcube_results* get_results() const { return owned_.get(); }

    static const hitcube_table* find(const hitcube_results* results, const char* name) {
        const hitcube_table* table = nullptr;
        detail::check(hitcube_results_table(results, name, &table));
        return table;
    }

    detail::Owned<hitcube_results> owned_;
};

class Engine {
public:
    explicit Engine(const std::string& devices = "auto", const std::string& settings = "")
        : owned_(detail::create(hitcube_engine_free, hitcube_engine_open, devices.c_str(), settings.c_str())) {}
    const hitcube_engine* get() const { return owned_.get(); }

private:
    detail::Owned<hitcube_engine> owned_;
};

// Threads may share a stage. It keeps its engine's devices open.
class Stage {
public:
    // Each of `tables` is such as {"geometry", modules.get()}.
    Stage(const Engine& engine, const std::string& name, const std::string& settings = "",
          const std::vector<hitcube_named_table>& tables = {})
        : owned_(detail::create(hitcube_stage_free, hitcube_stage_new, engine.get(), name.c_str(),
                                settings.c_str(), tables.data(), tables.size())) {}
    const hitcube_stage* get() const { return owned_.get(); }

    Results run(const TableView& input) const {
        return Results(detail::create(hitcube_results_free, hitcube_stage_run, get(), input.get()));
    }

    Results run(std::initializer_list<hitcube_column> columns) const { return run(Table(columns)); }

private:
    detail::Owned<hitcube_stage> owned_;
};

}  // namespace hitcube

#endif  // HITCUBE_HPP
