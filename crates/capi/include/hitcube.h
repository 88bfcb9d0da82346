// The C interface of hitcube. It is generated from crates/capi: do not edit it.
//
// - A function that can fail returns a status, and hitcube_last_error() then has the message.
//   It sets the pointer that it would have returned to null.
// - A pointer may be null only where its function says so. Any other null is an error, and no crash.
//   Each function that frees something takes null too.
// - Text is UTF-8, and ends in a zero. Text that is passed in is read only during the call.
// - Any thread may use any object, and several may do so at once, until it is freed.
// - Functions and structs keep their signatures and layouts in every release of libhitcube.so.1.

#ifndef HITCUBE_H
#define HITCUBE_H

#include <stddef.h>
#include <stdint.h>

// Arrow's C data interface defines these.
struct ArrowArray;
struct ArrowSchema;

// How a call ended. Later versions may add codes.
typedef enum hitcube_status {
    // It succeeded.
    HITCUBE_STATUS_OK = 0,
    // An argument is wrong: a null pointer, an unknown type, or columns of unequal lengths.
    HITCUBE_STATUS_BAD_ARGUMENT = 1,
    // The settings, a geometry or the input are wrong.
    HITCUBE_STATUS_BAD_INPUT = 2,
    // One event, or one cell of a cloud, does not fit in memory.
    HITCUBE_STATUS_OUT_OF_MEMORY = 3,
    // A backend is absent, or the last device has failed.
    HITCUBE_STATUS_DEVICE_ERROR = 4,
    // hitcube itself has a fault. Please report it.
    HITCUBE_STATUS_INTERNAL_ERROR = 5,
} hitcube_status;

// One opened device, or a pool of several that share the work.
typedef struct hitcube_engine hitcube_engine;

// The tables and the warnings of one run.
typedef struct hitcube_results hitcube_results;

// An algorithm with its config and geometry, made ready for one engine.
typedef struct hitcube_stage hitcube_stage;

// Named columns of equal length.
typedef struct hitcube_table hitcube_table;

// A table in place of a file that a stage's settings could name.
typedef struct hitcube_named_table {
    // Such as "geometry", "tubes", "field_map", "at", "sensor" or "halo".
    const char *name;
    // The table.
    const struct hitcube_table *table;
} hitcube_named_table;

// The type of a column's values: one of `HITCUBE_INT8` to `HITCUBE_TEXT`.
typedef uint32_t hitcube_type;

// A column of a table.
typedef struct hitcube_column {
    // Its name, as in the command's files.
    const char *name;
    // The type of its values.
    hitcube_type type;
    // Its first value. It may be null if there is none.
    const void *data;
    // Its rows.
    size_t length;
    // The bytes from one value to the next, as for a field of an array of structs. 0 means no gaps.
    size_t stride;
    // Null, unless each row is a list, which only results have. The list of row i is then the values
    // from `offsets[i]` up to, but without, `offsets[i + 1]`.
    const size_t *offsets;
} hitcube_column;

// `int8_t`.
#define HITCUBE_INT8 1

// `int16_t`.
#define HITCUBE_INT16 2

// `int32_t`.
#define HITCUBE_INT32 3

// `int64_t`.
#define HITCUBE_INT64 4

// `uint8_t`.
#define HITCUBE_UINT8 5

// `uint16_t`.
#define HITCUBE_UINT16 6

// `uint32_t`.
#define HITCUBE_UINT32 7

// `uint64_t`.
#define HITCUBE_UINT64 8

// IEEE 754's half precision.
#define HITCUBE_FLOAT16 9

// `float`.
#define HITCUBE_FLOAT32 10

// `double`.
#define HITCUBE_FLOAT64 11

// `const char *`, such as the `placement` of a module or the `status` of a fit.
#define HITCUBE_TEXT 12

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". The text is never freed.
const char *hitcube_version(void);

// Makes a table of a record batch, without a copy. The caller frees it with `hitcube_table_free`.
//
// `array` is moved, and so marked as released, unless an argument is null. hitcube calls its release
// function later, perhaps on another thread. `schema` stays the caller's.
enum hitcube_status hitcube_table_from_arrow(struct ArrowArray *array,
                                             const struct ArrowSchema *schema,
                                             struct hitcube_table **table);

// Gives a table as a record batch that shares its memory. The caller releases `array` and `schema`.
// They stay valid after the table is freed, unless that was made of the caller's own columns.
enum hitcube_status hitcube_table_to_arrow(const struct hitcube_table *table,
                                           struct ArrowArray *array,
                                           struct ArrowSchema *schema);

// Opens an engine, which the caller frees with `hitcube_engine_free`.
//
// `devices` is "cpu", "wgpu" or "cuda" for that backend's best device, or a list such as "cuda:1,cpu"
// or "cuda:all". Null or "auto" takes the best of all. `settings` is null, or TOML with any of
// `threads`, `math`, `batch_size` and `schedule`.
enum hitcube_status hitcube_engine_open(const char *devices,
                                        const char *settings,
                                        struct hitcube_engine **engine);

// Frees an engine. Its stages go on working.
void hitcube_engine_free(struct hitcube_engine *engine);

// The message of the last call that failed on this thread, or "". It is valid until the next one fails there.
const char *hitcube_last_error(void);

// Finds a table of the results, which own it. `name` is null for the main one, or else "residuals",
// "vertices" or "particles" if the stage's settings have that key set to true.
enum hitcube_status hitcube_results_table(const struct hitcube_results *results,
                                          const char *name,
                                          const struct hitcube_table **table);

// The warning at `index`, from 0, or null after the last. The results own the text.
const char *hitcube_results_warning(const struct hitcube_results *results, size_t index);

// The summary and any score as JSON, if the stage's settings say `summary = true`, or else null. The
// results own the text.
const char *hitcube_results_summary(const struct hitcube_results *results);

// Frees results, with their tables, columns and texts.
void hitcube_results_free(struct hitcube_results *results);

// Builds the stage called `name`, such as "triplets". The caller frees it with `hitcube_stage_free`.
//
// `settings` is null, or TOML with keys of the stage's config and of its options. The key `config` holds
// further ones, or names their file. `tables` has `table_count` entries, which are read only during this call.
enum hitcube_status hitcube_stage_new(const struct hitcube_engine *engine,
                                      const char *name,
                                      const char *settings,
                                      const struct hitcube_named_table *tables,
                                      size_t table_count,
                                      struct hitcube_stage **stage);

// Runs a stage on `input`, which is read only during this call. The caller frees the results with
// `hitcube_results_free`. They do not depend on the input, the stage or the engine.
enum hitcube_status hitcube_stage_run(const struct hitcube_stage *stage,
                                      const struct hitcube_table *input,
                                      struct hitcube_results **results);

// Frees a stage.
void hitcube_stage_free(struct hitcube_stage *stage);

// Makes a table of `count` columns, which the caller frees with `hitcube_table_free`.
//
// The names are copied. The values stay the caller's, and must live unchanged until the table is freed.
enum hitcube_status hitcube_table_from_columns(const struct hitcube_column *columns,
                                               size_t count,
                                               struct hitcube_table **table);

// The rows of a table, or 0 for null.
size_t hitcube_table_rows(const struct hitcube_table *table);

// The name of the column at `index`, from 0, or null after the last. The table owns the text.
const char *hitcube_table_column_name(const struct hitcube_table *table, size_t index);

// Describes the column called `name` in `column`, without gaps between its values. The table owns all
// that this points to.
enum hitcube_status hitcube_table_column(const struct hitcube_table *table,
                                         const char *name,
                                         struct hitcube_column *column);

// Frees a table that the caller has made. Those of results are freed with the results.
void hitcube_table_free(struct hitcube_table *table);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HITCUBE_H */
