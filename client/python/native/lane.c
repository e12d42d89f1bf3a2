#include "client/python/native/lane.h"

#include <utlist.h>

#include "common/clock.h"
#include "common/util.h"

unsigned pd_fork_depth;

static void count_fork(void)
{
    pd_fork_depth++;
}

bool pd_lanes_init(void)
{
    return pthread_atfork(NULL, NULL, count_fork) == 0 || PyErr_NoMemory();
}

pd_lane *pd_lane_new(size_t index)
{
    pd_lane *lane = calloc(1, sizeof *lane);

    if (lane) {
        lane->index = index;
        sem_init(&lane->vacated, 0, 0);
    }
    return lane;
}

void pd_lane_free(pd_lane *lane)
{
    /* Still held, its thread was lost in a fork and left the client halfway through a call. */
    if (lane->is_held)
        return;
    pd_lane_close(lane);
    sem_destroy(&lane->vacated);
    free(lane);
}

/* Runs Python's signal handlers, and leaves the GIL released unless the wait must end. */
static bool keep_waiting(void *context)
{
    pd_lane *lane = context;

    pd_lane_regain_gil(lane);
    if (PyErr_CheckSignals() != 0 || lane->is_closed)
        return false;
    lane->resting = PyEval_SaveThread();
    return true;
}

bool pd_lane_connect(pd_lane *lane, const char *address, pd_options options, pd_error *err)
{
    options.keep_waiting = keep_waiting;
    options.context = lane;
    lane->timeout_us = options.timeout_us;
    lane->resting = PyEval_SaveThread(); /* looking up a host name blocks without asking */

    pd_client *client = pd_connect(address, &options, err);
    pd_lane_regain_gil(lane);
    lane->client = client;
    return client != NULL;
}

/* Ends early on a signal. It is bounded, because a signal may land on another thread. */
static void doze(pd_lane *lane, uint64_t deadline_ns)
{
    const struct timespec until = pd_timespec(PD_MIN(deadline_ns, pd_now_ns() + 100 * PD_MILLISECOND));

    lane->waiters++;
    PyThreadState *resting = PyEval_SaveThread();
    sem_clockwait(&lane->vacated, CLOCK_MONOTONIC, &until);
    PyEval_RestoreThread(resting);
    lane->waiters--;
}

static bool await_vacancy(pd_lane *lane, uint64_t timeout_us, pd_error *err)
{
    const uint64_t deadline_ns = timeout_us ? pd_now_ns() + timeout_us * PD_MICROSECOND : PD_NEVER;

    if (pthread_equal(lane->thread, pthread_self()))
        return pd_fail(err, PD_INTERRUPTED,
                       "a signal handler cannot wait for a reply on the connection it interrupted");
    while (lane->is_held) {
        if (pd_now_ns() >= deadline_ns)
            return pd_fail(err, PD_TIMED_OUT, "no reply within %g s", (double)timeout_us / 1e6);
        if (PyErr_CheckSignals() != 0)
            return pd_fail(err, PD_INTERRUPTED, "interrupted");
        doze(lane, deadline_ns);
    }
    return true;
}

bool pd_lane_await(pd_lane *lane, uint64_t timeout_us, pd_error *err)
{
    if (lane->is_held && !await_vacancy(lane, timeout_us, err))
        return false;
    if (lane->is_closed)
        return pd_fail_closed(err);
    pd_lane_hold(lane);
    return true;
}

static void dispose(pd_lane *lane, pd_litter litter)
{
    if (!lane->client)
        return;
    if (litter.ticket)
        pd_forget(lane->client, litter.ticket);
    pd_sampler_close(litter.sampler);
    pd_episode_close(litter.episode);
    pd_model_close(litter.model);
}

void pd_lane_release(pd_lane *lane)
{
    lane->is_held = false;
    while (lane->litter) {
        pd_litter *litter = lane->litter;

        lane->litter = litter->next;
        dispose(lane, *litter);
        free(litter);
    }
    if (lane->is_closed)
        pd_lane_close(lane);
    for (size_t i = 0; i < lane->waiters; i++)
        sem_post(&lane->vacated);
}

void pd_lane_discard(pd_lane *lane, pd_litter litter)
{
    if (!lane->is_held) {
        dispose(lane, litter);
        return;
    }

    /* Without memory for the note, the litter stays until the lane closes. */
    pd_litter *note = malloc(sizeof *note);
    if (note) {
        *note = litter;
        LL_APPEND(lane->litter, note);
    }
}

void pd_lane_close(pd_lane *lane)
{
    lane->is_closed = true;
    if (!lane->is_held) {
        pd_disconnect(lane->client);
        lane->client = NULL;
    }
}

bool pd_per_lane_reserve(pd_per_lane *list, const pd_lane *lane, pd_error *err)
{
    if (lane->index < list->count)
        return true;

    void **items = reallocarray(list->items, lane->index + 1, sizeof *items);
    if (!items)
        return pd_fail_memory(err);
    list->items = items;
    while (list->count <= lane->index)
        items[list->count++] = NULL;
    return true;
}
