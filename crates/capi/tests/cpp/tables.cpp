// Geometries in memory, further tables, chosen columns, empty input, and Arrow's dictionaries.
#undef NDEBUG
#include <cassert>
#include <cmath>
#include <hitcube.hpp>

#include "arrow.h"

using hitcube::column;

template <class Results, class = void>
constexpr bool lends_values = false;
template <class Results>
constexpr bool lends_values<Results, decltype(std::declval<Results>().template values<float>("x"), void())> = true;
static_assert(lends_values<const hitcube::Results&> && !lends_values<hitcube::Results>);

template <class Values, class = void>
constexpr bool makes_column = false;
template <class Values>
constexpr bool makes_column<Values, decltype(column("x", std::declval<Values>()), void())> = true;
static_assert(makes_column<std::vector<float>&> && !makes_column<std::vector<float>>);

void a_geometry_has_text(const hitcube::Engine& engine) {
    const int lower[] = {1}, upper[] = {2}, detid[] = {1, 2};
    const char* const placement[] = {"flat"};
    const float gap[] = {0.2f}, zero[] = {0}, x[] = {30, 30.2f}, yz[] = {0, 0};
    const hitcube::Table modules{column("lower", lower), column("upper", upper), column("placement", placement),
                                 column("gap", gap),     column("phi", zero),    column("scattering", zero),
                                 column("lever", x, 1)};
    const hitcube::Stage stage(engine, "doublets", "", {{"geometry", modules.get()}});
    assert(stage.run({column("detid", detid), column("x", x), column("y", yz), column("z", yz)}).rows() == 1);
}

void further_tables_are_kept(const hitcube::Engine& engine) {
    const hitcube::Stage stage(engine, "triplets", R"(
        residuals = true
        vertices = true
        summary = true
        config.vertices.min_tracks = 3
        detector = { module_z = [100, 120, 140], modules_per_station = 1 }
    )");
    const int module[] = {0, 1, 2};
    const float xy[] = {10, 12, 14}, z[] = {100, 120, 140};
    const auto results = stage.run({column("module", module), column("x", xy), column("y", xy), column("z", z)});
    assert(results.table("residuals").rows() == 3 && results.table("vertices").rows() == 0);
    assert(results.summary().find("\"tracks\"") != std::string::npos);
}

void columns_are_chosen(const hitcube::Engine& engine) {
    const hitcube::Stage stage(engine, "triplets", R"(
        columns = { module = "plane", x = 2, event = "" }
        detector = { module_z = [100, 120, 140], modules_per_station = 1 }
    )");
    const int plane[] = {0, 1, 2};
    const float u[] = {10, 12, 14}, y[] = {5, 6, 7}, z[] = {100, 120, 140};
    const auto results =
        stage.run({column("plane", plane), column("u", u), column("y", y), column("z", z), column("event", plane)});
    assert(results.rows() == 1 && std::abs(results.values<float>("tx")[0] - 0.1f) < 1e-4f);
}

void no_points_have_lists_too(const hitcube::Engine& engine) {
    const std::vector<double> none;
    const hitcube::Stage stage(engine, "tensor", "knn = 4\nlists = true");
    const auto results = stage.run({column("x", none), column("y", none), column("z", none)});
    assert(results.lists<int32_t>("indices").size() == 0);
}

void a_dictionary_is_decoded() {
    static const int8_t keys[] = {1, 0, 1};
    static const float values[] = {5, 7};
    static const void *of_rows[] = {nullptr}, *of_keys[] = {nullptr, keys}, *of_values[] = {nullptr, values};
    static int releases = 0;
    const auto release = [](ArrowArray* array) { array->release = nullptr, ++releases; };
    const auto keep = [](ArrowSchema*) {};
    ArrowArray dictionary{2, 0, 0, 2, 0, of_values, nullptr, nullptr, release, nullptr};
    ArrowArray x{3, 0, 0, 2, 0, of_keys, nullptr, &dictionary, release, nullptr}, *columns[] = {&x};
    ArrowArray rows{3, 0, 0, 1, 1, of_rows, columns, nullptr, release, nullptr};
    ArrowSchema floats{"f", "", nullptr, 0, 0, nullptr, nullptr, keep, nullptr};
    ArrowSchema field{"c", "x", nullptr, 0, 0, nullptr, &floats, keep, nullptr}, *fields[] = {&field};
    const ArrowSchema schema{"+s", "", nullptr, 0, 1, fields, nullptr, keep, nullptr};
    {
        const auto table = hitcube::Table::from_arrow(&rows, &schema);
        const auto found = table.values<float>("x");
        assert(std::vector(found.begin(), found.end()) == (std::vector<float>{7, 5, 7}));
    }
    assert(releases == 1);
}

int main() {
    const hitcube::Engine engine("cpu");
    a_geometry_has_text(engine);
    further_tables_are_kept(engine);
    columns_are_chosen(engine);
    no_points_have_lists_too(engine);
    a_dictionary_is_decoded();
}
