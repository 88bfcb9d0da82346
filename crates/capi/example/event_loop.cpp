// Builds a track finder once, and gives it one event at a time, as a framework would.
#include <cstdio>
#include <hitcube.hpp>
#include <random>

struct Hit {
    uint32_t module;
    float x, y, z;
};

// Straight tracks from the origin, through five planes.
std::vector<Hit> next_event(std::mt19937& random, int tracks) {
    std::uniform_real_distribution<float> slope(-0.2f, 0.2f);
    std::vector<Hit> hits;
    for (int track = 0; track < tracks; ++track) {
        const float tx = slope(random), ty = slope(random);
        for (uint32_t module = 0; module < 5; ++module) {
            const float z = 100 + 20 * module;
            hits.push_back({module, tx * z, ty * z, z});
        }
    }
    return hits;
}

int main() try {
    const hitcube::Engine engine("auto");
    const hitcube::Stage finder(engine, "triplets", R"(
        [detector]
        module_z = [100, 120, 140, 160, 180]
        modules_per_station = 1
    )");

    std::mt19937 random(1);
    for (int event = 0; event < 3; ++event) {
        const std::vector<Hit> hits = next_event(random, 10 * (event + 1));
        const hitcube::Results tracks = finder.run({
            hitcube::column("module", hits, &Hit::module),
            hitcube::column("x", hits, &Hit::x),
            hitcube::column("y", hits, &Hit::y),
            hitcube::column("z", hits, &Hit::z),
        });
        for (const std::string& warning : tracks.warnings()) std::fprintf(stderr, "%s\n", warning.c_str());

        const auto slopes = tracks.values<float>("tx");
        const auto members = tracks.lists<int64_t>("hits");
        std::printf("event %d: %zu tracks; the first has %zu hits and tx = %.3f\n", event, tracks.rows(),
                    members[0].size(), slopes[0]);
    }
} catch (const hitcube::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
