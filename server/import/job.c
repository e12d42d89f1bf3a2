#include "import/job.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

struct pd_cleanup {
    pd_cleanup *next;
    void (*release)(void *resource);
    void *resource;
};

/* Apart from the job's owner, whose variables longjmp would leave undefined. */
__attribute__((noinline)) static bool attempt(pd_job *job, void (*work)(pd_job *, void *), void *context)
{
    if (setjmp(job->refusal))
        return false;
    work(job, context);
    return true;
}

bool pd_job_run(const pd_model_limits *limits, void (*work)(pd_job *job, void *context), void *context, pd_error *err)
{
    pd_job job = {.limits = limits, .arena.limit = limits->max_import_mb * PD_MIB, .err = err};
    const bool ok = attempt(&job, work, context);

    pd_release_since(&job, NULL);
    pd_arena_free(&job.arena);
    return ok;
}

noreturn void pd_refuse(pd_job *job, const char *format, ...)
{
    char reason[2 * sizeof job->err->message]; /* longer, so that pd_error_set does the cutting */
    va_list args;

    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    pd_error_set(job->err, PD_BAD_MODEL, "%s", reason);
    if (job->subject)
        pd_error_prefix(job->err, "%s", job->subject);
    longjmp(job->refusal, 1);
}

void pd_check_nodes(pd_job *job, size_t count, const char *what)
{
    if (count > job->limits->max_nodes)
        pd_refuse(job, "it comes to more than the limit of %" PRIu64 " %s; raise max_nodes", job->limits->max_nodes,
                  what);
}

void pd_check_nesting(pd_job *job, size_t levels, const char *what)
{
    if (levels > job->limits->max_nesting)
        pd_refuse(job, "its %s are nested more deeply than the limit of %" PRIu64 " levels; raise max_nesting", what,
                  job->limits->max_nesting);
}

noreturn void pd_refuse_for_memory(pd_job *job)
{
    pd_refuse(job, "reading it ran out of memory; free some, or raise max_import_mb from %" PRIu64,
              job->limits->max_import_mb);
}

noreturn void pd_refuse_as_arena_did(pd_job *job)
{
    if (job->err->code == PD_SYSTEM)
        pd_refuse_for_memory(job);
    pd_refuse(job, "reading it needs more than the memory limit of %" PRIu64 " MiB; raise max_import_mb",
              job->limits->max_import_mb);
}

void pd_defer(pd_job *job, void (*release)(void *resource), void *resource)
{
    pd_cleanup *cleanup = pd_arena_alloc(&job->arena, 1, sizeof *cleanup, job->err);

    if (!cleanup) {
        release(resource);
        pd_refuse_as_arena_did(job);
    }
    *cleanup = (pd_cleanup){job->cleanups, release, resource};
    job->cleanups = cleanup;
}

void pd_release_since(pd_job *job, const pd_cleanup *mark)
{
    for (; job->cleanups != mark; job->cleanups = job->cleanups->next)
        job->cleanups->release(job->cleanups->resource);
}

static void *checked(pd_job *job, void *memory)
{
    if (!memory)
        pd_refuse_as_arena_did(job);
    return memory;
}

void *pd_alloc(pd_job *job, size_t count, size_t size)
{
    return checked(job, pd_arena_alloc(&job->arena, count, size, job->err));
}

void *pd_alloc_unzeroed(pd_job *job, size_t size)
{
    return checked(job, pd_arena_take(&job->arena, size, job->err));
}

void *pd_copy(pd_job *job, const void *data, size_t size)
{
    return checked(job, pd_arena_copy(&job->arena, data, size, job->err));
}

char *pd_format(pd_job *job, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = pd_alloc(job, size, 1);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void *pd_grow(pd_job *job, void *array, size_t count, size_t size)
{
    if (count == 0)
        return pd_alloc(job, 1, size);
    /* The capacity is the next power of two, so it need not be stored. */
    return count & (count - 1) ? array : memcpy(pd_alloc(job, 2 * count, size), array, count * size);
}
