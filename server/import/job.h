/* One import: the memory that it takes, and its one way out.
 *
 * An import either ends with a whole model or is thrown away whole, so its
 * functions take no `err`. They call pd_refuse, which unwinds to pd_job_run and
 * releases everything. That lets a layer be written as the formula that it is.
 *
 * Threads: a job belongs to one. HDF5 allows only one job at a time in a process to read Keras. */
#ifndef PD_IMPORT_JOB_H
#define PD_IMPORT_JOB_H

#include <setjmp.h>
#include <stdnoreturn.h>
#include <string.h>

#include "common/arena.h"
#include "common/model_limits.h"
#include "common/text.h"

typedef struct pd_cleanup pd_cleanup;

typedef struct {
    const char *subject; /* what a refusal is about, such as a layer; or NULL */
    const pd_model_limits *limits;
    pd_arena arena;
    pd_cleanup *cleanups;
    struct pd_read_file *files; /* see folder.h */
    pd_error *err;
    jmp_buf refusal;
} pd_job;

/* Calls `work`, then frees all that the job took. False if it refused. */
bool pd_job_run(const pd_model_limits *limits, void (*work)(pd_job *job, void *context), void *context, pd_error *err);

noreturn void pd_refuse(pd_job *job, const char *format, ...) PD_PRINTF(2);

/* For an allocation that failed outside the job's arena. */
noreturn void pd_refuse_for_memory(pd_job *job);

/* For one that failed in it, and left its reason in job->err. */
noreturn void pd_refuse_as_arena_did(pd_job *job);

/* These refuse a count that is past its limit. `what` is plural, such as "functions". */
void pd_check_nodes(pd_job *job, size_t count, const char *what);
void pd_check_nesting(pd_job *job, size_t levels, const char *what);

/* Has release(resource) called when the job ends, the newest first. */
void pd_defer(pd_job *job, void (*release)(void *resource), void *resource);

/* Releases, now, all that was deferred since job->cleanups was `mark`. */
void pd_release_since(pd_job *job, const pd_cleanup *mark);

/* These return memory that lasts as long as the job, and never NULL. */
__attribute__((returns_nonnull)) void *pd_alloc(pd_job *job, size_t count, size_t size); /* zeroed */
__attribute__((returns_nonnull)) void *pd_alloc_unzeroed(pd_job *job, size_t size);
__attribute__((returns_nonnull)) void *pd_copy(pd_job *job, const void *data, size_t size); /* with a NUL added */
__attribute__((returns_nonnull)) char *pd_format(pd_job *job, const char *format, ...) PD_PRINTF(2);

/* Returns an array that has room for one element more. It must have got all of its elements this way. */
__attribute__((returns_nonnull)) void *pd_grow(pd_job *job, void *array, size_t count, size_t size);

#define PD_NEW(job, type, ...) ((type *)pd_copy(job, &(type){__VA_ARGS__}, sizeof(type)))
#define PD_NEW_ARRAY(job, array, count) ((array) = pd_alloc(job, count, sizeof *(array)))
#define PD_APPEND(job, array, count, ...) \
    ((array) = pd_grow(job, array, count, sizeof *(array)), (array)[count] = (__VA_ARGS__), (count)++)

/* NULL counts as "", as it does in protobuf. */
static inline bool pd_same(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

#endif
