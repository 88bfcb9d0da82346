// run_stage STAGE SETTINGS ROWS [NAME TYPE]...
//
// Reads each column's bytes from in/NAME, and runs one stage on them from four threads. Each thread
// writes its results' bytes to out/THREAD.NAME, and the offsets of lists to out/THREAD.NAME.offsets.
#include <hitcube.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, CALLS = 3, MOST_COLUMNS = 64 };
static const size_t WIDTHS[] = {0, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};

static hitcube_stage *stage;
static hitcube_table *input;

static void expect(int holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "%s\n", otherwise);
        exit(1);
    }
}

static void check(hitcube_status status) { expect(status == HITCUBE_STATUS_OK, hitcube_last_error()); }

static FILE *open_file(const char *prefix, const char *name, const char *suffix, const char *mode) {
    char path[256];
    snprintf(path, sizeof path, "%s%s%s", prefix, name, suffix);
    FILE *file = fopen(path, mode);
    expect(file != NULL, path);
    return file;
}

static void write_column(const char *prefix, hitcube_column column) {
    FILE *file = open_file(prefix, column.name, "", "wb");
    size_t values = column.offsets ? column.offsets[column.length] : column.length;
    if (column.type == HITCUBE_TEXT) {
        for (size_t row = 0; row < values; ++row) fprintf(file, "%s\n", ((const char *const *)column.data)[row]);
    } else {
        fwrite(column.data, WIDTHS[column.type], values, file);
    }
    fclose(file);
    if (column.offsets) {
        file = open_file(prefix, column.name, ".offsets", "wb");
        fwrite(column.offsets, sizeof(size_t), column.length + 1, file);
        fclose(file);
    }
}

static void *run(void *prefix) {
    hitcube_results *results = NULL;
    for (int call = 0; call < CALLS; ++call) {
        hitcube_results_free(results);
        check(hitcube_stage_run(stage, input, &results));
    }
    const hitcube_table *table;
    check(hitcube_results_table(results, NULL, &table));
    const char *name;
    for (size_t index = 0; (name = hitcube_table_column_name(table, index)); ++index) {
        hitcube_column column;
        check(hitcube_table_column(table, name, &column));
        expect(column.length == hitcube_table_rows(table), "a column has another length");
        write_column(prefix, column);
    }
    hitcube_results_free(results);
    return NULL;
}

int main(int count, char **words) {
    hitcube_column columns[MOST_COLUMNS];
    size_t rows = strtoul(words[3], NULL, 10), width = 0;
    for (int word = 4; word + 1 < count; word += 2) {
        hitcube_type type = (hitcube_type)atoi(words[word + 1]);
        void *data = malloc(rows * WIDTHS[type]);
        FILE *file = open_file("in/", words[word], "", "rb");
        expect(fread(data, WIDTHS[type], rows, file) == rows, "a column is short");
        fclose(file);
        columns[width++] = (hitcube_column){.name = words[word], .type = type, .data = data, .length = rows};
    }

    hitcube_engine *engine;
    check(hitcube_engine_open("cpu", NULL, &engine));
    check(hitcube_stage_new(engine, words[1], words[2], NULL, 0, &stage));
    hitcube_engine_free(engine);
    check(hitcube_table_from_columns(columns, width, &input));

    pthread_t threads[THREADS];
    char prefixes[THREADS][16];
    for (int thread = 0; thread < THREADS; ++thread) {
        snprintf(prefixes[thread], sizeof prefixes[thread], "out/%d.", thread);
        expect(pthread_create(&threads[thread], NULL, run, prefixes[thread]) == 0, "no thread");
    }
    for (int thread = 0; thread < THREADS; ++thread) pthread_join(threads[thread], NULL);

    hitcube_table_free(input);
    hitcube_stage_free(stage);
    // Anything that they still held would then be a leak.
    input = NULL, stage = NULL;
    while (width) free((void *)columns[--width].data);
}
