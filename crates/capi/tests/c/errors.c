// Every kind of wrong argument gives its status and its message, and leaves nothing behind.
#include <hitcube.h>
#include <stdio.h>
#include <string.h>

static int failures;

#define EXPECT(condition) \
    ((condition) ? 0 : (failures++, fprintf(stderr, "line %d: %s\n", __LINE__, hitcube_last_error())))
#define SUCCEEDS(call) EXPECT((call) == HITCUBE_STATUS_OK)
#define FAILS(call, status, words) EXPECT((call) == HITCUBE_STATUS_##status && strstr(hitcube_last_error(), words))

static const float VALUES[] = {0, 1, 2, 3};

static hitcube_column floats(const char *name, size_t length) {
    return (hitcube_column){.name = name, .type = HITCUBE_FLOAT32, .data = VALUES, .length = length};
}

static void tables(void) {
    hitcube_table *table = (hitcube_table *)VALUES;
    hitcube_column columns[] = {floats("x", 4), floats("y", 3)};
    FAILS(hitcube_table_from_columns(columns, 2, &table), BAD_ARGUMENT, "`y` has 3 rows, and `x` has 4");
    EXPECT(table == NULL);
    FAILS(hitcube_table_from_columns(NULL, 2, &table), BAD_ARGUMENT, "`columns` is a null pointer");
    FAILS(hitcube_table_from_columns(columns, 1, NULL), BAD_ARGUMENT, "`table` is a null pointer");
    FAILS(hitcube_table_from_columns(columns, 0, &table), BAD_ARGUMENT, "at least one column");
    FAILS(hitcube_table_from_arrow(NULL, NULL, &table), BAD_ARGUMENT, "`array` is a null pointer");

    columns[0].data = NULL;
    FAILS(hitcube_table_from_columns(columns, 1, &table), BAD_ARGUMENT, "`data` is a null pointer");
    columns[0] = floats(NULL, 4);
    FAILS(hitcube_table_from_columns(columns, 1, &table), BAD_ARGUMENT, "null pointer");
    columns[0] = floats("\xff", 4);
    FAILS(hitcube_table_from_columns(columns, 1, &table), BAD_ARGUMENT, "UTF-8");
    columns[0] = floats("x", SIZE_MAX);
    FAILS(hitcube_table_from_columns(columns, 1, &table), BAD_ARGUMENT, "no memory holds");
    columns[0] = floats("x", 4), columns[0].stride = 2;
    FAILS(hitcube_table_from_columns(columns, 1, &table), BAD_ARGUMENT, "stride of 2 bytes");
    columns[0].type = 0;
    FAILS(hitcube_table_from_columns(columns, 1, &table), BAD_ARGUMENT, "the type 0");

    EXPECT(hitcube_table_rows(NULL) == 0 && hitcube_table_column_name(NULL, 0) == NULL);
    FAILS(hitcube_table_column(NULL, "x", columns), BAD_ARGUMENT, "`table` is a null pointer");
}

static void stages(const hitcube_engine *engine) {
    hitcube_stage *stage;
    FAILS(hitcube_stage_new(NULL, "fit", NULL, NULL, 0, &stage), BAD_ARGUMENT, "`engine` is a null pointer");
    FAILS(hitcube_stage_new(engine, NULL, NULL, NULL, 0, &stage), BAD_ARGUMENT, "`name` is a null pointer");
    FAILS(hitcube_stage_new(engine, "fit", NULL, NULL, 1, &stage), BAD_ARGUMENT, "`tables` is a null pointer");
    FAILS(hitcube_stage_new(engine, "fits", NULL, NULL, 0, &stage), BAD_INPUT, "the stages are");
    FAILS(hitcube_stage_new(engine, "tensor", "radius = ", NULL, 0, &stage), BAD_INPUT, "line 1");
    FAILS(hitcube_stage_new(engine, "tensor", "radius = -1", NULL, 0, &stage), BAD_INPUT, "radius");
    FAILS(hitcube_stage_new(engine, "tensor", "radius = inf", NULL, 0, &stage), BAD_INPUT, "`radius` must be");
    FAILS(hitcube_stage_new(engine, "tensor", "raduis = 1", NULL, 0, &stage), BAD_INPUT, "raduis");
    FAILS(hitcube_stage_new(engine, "fit", "config = 'absent.toml'", NULL, 0, &stage), BAD_INPUT, "absent.toml");
    EXPECT(stage == NULL);
}

static void runs(const hitcube_engine *engine) {
    hitcube_stage *stage;
    hitcube_table *flat, *cloud;
    hitcube_results *results;
    const hitcube_table *table;
    hitcube_column columns[] = {floats("x", 4), floats("y", 4), floats("z", 4)};
    SUCCEEDS(hitcube_table_from_columns(columns, 2, &flat));
    SUCCEEDS(hitcube_table_from_columns(columns, 3, &cloud));
    hitcube_named_table stray = {"tubes", cloud};
    FAILS(hitcube_stage_new(engine, "tensor", NULL, &stray, 1, &stage), BAD_ARGUMENT, "`tubes`");
    SUCCEEDS(hitcube_stage_new(engine, "tensor", "radius = 0.5", NULL, 0, &stage));

    FAILS(hitcube_stage_run(NULL, cloud, &results), BAD_ARGUMENT, "`stage` is a null pointer");
    FAILS(hitcube_stage_run(stage, NULL, &results), BAD_ARGUMENT, "`input` is a null pointer");
    FAILS(hitcube_stage_run(stage, cloud, NULL), BAD_ARGUMENT, "`results` is a null pointer");
    FAILS(hitcube_stage_run(stage, flat, &results), BAD_INPUT, "`z`");

    SUCCEEDS(hitcube_stage_run(stage, cloud, &results));
    hitcube_stage_free(stage), hitcube_table_free(flat), hitcube_table_free(cloud);
    const char *warning = hitcube_results_warning(results, 0);
    EXPECT(warning && strstr(warning, "choose a larger `radius`"));
    EXPECT(hitcube_results_warning(results, 9) == NULL && hitcube_results_summary(results) == NULL);
    FAILS(hitcube_results_table(results, "vertices", &table), BAD_ARGUMENT, "`vertices = true`");
    SUCCEEDS(hitcube_results_table(results, NULL, &table));
    FAILS(hitcube_table_column(table, "nw", columns), BAD_ARGUMENT, "there are neighbours, nx");
    FAILS(hitcube_table_to_arrow(table, NULL, NULL), BAD_ARGUMENT, "`array` is a null pointer");
    hitcube_results_free(results);
}

int main(void) {
    hitcube_engine *engine;
    EXPECT(strcmp(hitcube_last_error(), "") == 0);
    FAILS(hitcube_engine_open("cpu", NULL, NULL), BAD_ARGUMENT, "`engine` is a null pointer");
    FAILS(hitcube_engine_open("abacus", NULL, &engine), BAD_INPUT, "abacus");
    FAILS(hitcube_engine_open("cpu", "threads = 0", &engine), BAD_INPUT, "threads");
    FAILS(hitcube_engine_open("cuda:99", NULL, &engine), DEVICE_ERROR, "cuda");
    SUCCEEDS(hitcube_engine_open("cpu", "threads = 1", &engine));
    tables(), stages(engine), runs(engine);
    hitcube_engine_free(engine);
    hitcube_engine_free(NULL), hitcube_stage_free(NULL), hitcube_table_free(NULL), hitcube_results_free(NULL);
    return failures;
}
