#include "client/c/link.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

#include "client/c/dial.h"
#include "common/clock.h"
#include "proto/message.h"

#define FIRST_CONSULTATION_NS (20 * PD_MICROSECOND)
#define CONSULT_EVERY_NS (100 * PD_MILLISECOND)
#define READ_AT_LEAST (16 * PD_KIB)

static unsigned forks; /* changes only in a new child, which has one thread */

static void count_fork(void)
{
    forks++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

void pd_link_init(pd_link *link, const pd_address *address, const pd_options *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_forks);
    *link = (pd_link){.channel.fd = -1, .options = *options, .address = *address};
    pd_waiter_init(&link->waiter, options->wait);
}

void pd_link_drop(pd_link *link, const pd_error *reason)
{
    if (link->channel.fd < 0)
        return;
    link->loss = *reason;
    link->received.size = link->unsent.size = 0;
    pd_channel_close(&link->channel);
    pd_tickets_lose_all(&link->tickets);
}

__attribute__((cold)) static void lose(pd_link *link, const char *how)
{
    pd_error reason;

    pd_fail(&reason, PD_UNAVAILABLE, "the connection to %s %s", link->address.text, how);
    pd_link_drop(link, link->farewell.code ? &link->farewell : &reason);
}

bool pd_link_is_up(pd_link *link)
{
    if (link->forks != forks)
        lose(link, "belongs to the process that this one was forked from");
    return link->channel.fd >= 0;
}

/* ---- Receiving ---- */

static bool file_reply(pd_link *link, const uint8_t *bytes, pd_error *err)
{
    pd_frame reply;

    if (!pd_frame_read(&reply, PD_REPLY, bytes, err))
        return false;
    if (reply.id != 0)
        return pd_tickets_answer(&link->tickets, &reply, err);

    /* The replies that it still owes follow its reason. */
    pd_fail(&link->farewell, PD_PROTOCOL, "no reason given");
    pd_reply_free(pd_reply_unpack(reply.body, PD__WIRE__REPLY__KIND__NOT_SET, &link->farewell));
    pd_error_prefix(&link->farewell, "the daemon closed the connection");
    return true;
}

static bool file_replies(pd_link *link, pd_error *err)
{
    pd_buffer *received = &link->received;
    size_t done = 0;

    while (received->size - done >= PD_FRAME_PREFIX && received->size - done >= pd_frame_size(received->data + done)) {
        if (!file_reply(link, received->data + done, err))
            return false;
        done += pd_frame_size(received->data + done);
    }
    pd_buffer_drop_front(received, done);
    return true;
}

/* Reads once. True if bytes came. */
static bool receive(pd_link *link)
{
    pd_buffer *in = &link->received;
    pd_error err;

    if (pd_buffer_reserve(in, in->size + READ_AT_LEAST, &err)) {
        ssize_t got = (link->expects_rings ? pd_channel_receive_offer : pd_channel_receive)(
            &link->channel, in->data + in->size, in->capacity - in->size);
        if (got == PD_CHANNEL_ENDED)
            lose(link, "was lost");
        if (got <= 0)
            return false;
        in->size += (size_t)got;
        if (file_replies(link, &err))
            return true;
    }
    pd_link_drop(link, &err);
    return false;
}

static void receive_all(pd_link *link)
{
    while (link->channel.fd >= 0 && receive(link))
        continue;
}

/* The daemon's last replies, or its reason, may still be there to read. */
static void lose_after_reading(pd_link *link)
{
    receive_all(link);
    lose(link, "was lost");
}

static void take_wake_ups(pd_link *link)
{
    if (link->channel.rings && !pd_channel_take_wake_ups(&link->channel))
        lose_after_reading(link);
}

void pd_link_check_alive(pd_link *link, uint64_t every_ns)
{
    struct timespec coarse;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);

    uint64_t now_ns = (uint64_t)coarse.tv_sec * PD_SECOND + (uint64_t)coarse.tv_nsec;
    if (now_ns - link->checked_ns < every_ns || !pd_link_is_up(link))
        return;
    link->checked_ns = now_ns;
    take_wake_ups(link);
    receive_all(link);
}

/* ---- Waiting ---- */

static bool consult_caller(pd_link *link, pd_patience *patience, uint64_t now_ns, pd_error *err)
{
    if (patience->consulted_ns && now_ns - patience->consulted_ns < CONSULT_EVERY_NS)
        return true;
    patience->consulted_ns = now_ns;
    return !link->options.keep_waiting || link->options.keep_waiting(link->options.context) ||
           pd_fail(err, PD_INTERRUPTED, "interrupted while waiting for %s", link->address.text);
}

static bool ring_is_ready(pd_channel *channel, bool wants_room)
{
    return pd_ring_has_data(&channel->reader) || (wants_room && pd_ring_has_room(&channel->writer));
}

/* Returns whether a signal cut it short. */
static bool sleep_until_ready(pd_link *link, bool wants_room, uint64_t longest_ns)
{
    pd_channel *channel = &link->channel;
    struct pollfd socket = {channel->fd, wants_room && !channel->rings ? POLLIN | POLLOUT : POLLIN};
    const struct timespec timeout = pd_timespec(longest_ns);
    int ready = 0;

    if (!channel->rings || pd_channel_await(channel, true, wants_room))
        ready = ppoll(&socket, 1, &timeout, NULL);

    bool interrupted = ready < 0 && errno == EINTR;
    if (channel->rings)
        pd_channel_stay_awake(channel);
    if (ready > 0)
        take_wake_ups(link);
    pd_waiter_woke(&link->waiter, pd_now_ns());
    return interrupted;
}

static uint64_t time_left_ns(const pd_link *link, const pd_patience *patience, uint64_t now_ns)
{
    uint64_t timeout_us = link->options.timeout_us, waited_ns = now_ns - patience->began_ns;

    if (timeout_us == 0 || timeout_us > PD_NEVER / PD_MICROSECOND)
        return PD_NEVER;
    return timeout_us * PD_MICROSECOND - PD_MIN(timeout_us * PD_MICROSECOND, waited_ns);
}

/* Returns when it is worth looking again. */
static bool wait_a_while(pd_link *link, bool wants_room, pd_patience *patience, pd_error *err)
{
    for (unsigned looks = link->channel.rings ? pd_waiter_looks(&link->waiter) : 0; looks > 0; looks--) {
        if (ring_is_ready(&link->channel, wants_room))
            return true;
        pd_cpu_relax();
    }

    uint64_t now_ns = pd_now_ns();
    if (!patience->began_ns)
        patience->began_ns = now_ns;

    uint64_t left_ns = time_left_ns(link, patience, now_ns);
    if (left_ns == 0)
        return pd_fail(err, PD_TIMED_OUT, "no reply from %s within %" PRIu64 " us", link->address.text,
                       link->options.timeout_us);
    if (now_ns - patience->began_ns >= FIRST_CONSULTATION_NS && !consult_caller(link, patience, now_ns, err))
        return false;
    if (pd_waiter_poll_again(&link->waiter, now_ns)) {
        if (now_ns - patience->began_ns >= PD_MILLISECOND)
            pd_link_check_alive(link, CONSULT_EVERY_NS); /* a ring does not show a death */
        return true;
    }
    if (!consult_caller(link, patience, now_ns, err))
        return false;
    if (sleep_until_ready(link, wants_room, PD_MIN(left_ns, CONSULT_EVERY_NS)))
        patience->consulted_ns = 0;
    return true;
}

/* ---- Sending ---- */

/* Takes what was sent off the front of the parts, and returns how many are left. */
static size_t send_some(pd_link *link, struct iovec **parts, size_t count)
{
    ssize_t sent = pd_channel_send(&link->channel, *parts, count);

    if (sent == PD_CHANNEL_ENDED) {
        lose_after_reading(link);
        return count;
    }
    if (sent > 0)
        pd_waiter_found(&link->waiter);
    for (; count > 0 && (size_t)sent >= (*parts)->iov_len; count--)
        sent -= (ssize_t)(*parts)++->iov_len;
    if (count > 0)
        **parts = (struct iovec){(uint8_t *)(*parts)->iov_base + sent, (*parts)->iov_len - (size_t)sent};
    return count;
}

static void send_leftovers(pd_link *link)
{
    struct iovec rest = {link->unsent.data, link->unsent.size}, *parts = &rest;

    if (link->unsent.size == 0)
        return;

    size_t left = send_some(link, &parts, 1) ? rest.iov_len : 0;
    if (link->channel.fd >= 0)
        pd_buffer_drop_front(&link->unsent, link->unsent.size - left);
}

/* Half a frame would spoil the stream, so the rest goes out with later calls. */
static void keep_leftovers(pd_link *link, const struct iovec parts[], size_t count)
{
    pd_error err;

    for (size_t i = 0; i < count && link->channel.fd >= 0; i++)
        if (!pd_buffer_append(&link->unsent, parts[i].iov_base, parts[i].iov_len, &err))
            pd_link_drop(link, &err);
}

static bool send_all(pd_link *link, struct iovec parts[], size_t count, pd_patience *patience, pd_error *err)
{
    bool has_begun = false;

    for (;;) {
        send_leftovers(link);
        if (link->channel.fd >= 0 && link->unsent.size == 0) {
            has_begun = true;
            count = send_some(link, &parts, count);
            if (count == 0)
                return true;
        }
        /* Keep reading, since the daemon stops reading from a client that does not. */
        receive_all(link);
        if (link->channel.fd < 0) {
            *err = link->loss;
            return false;
        }
        if (!wait_a_while(link, true, patience, err)) {
            keep_leftovers(link, parts, has_begun ? count : 0);
            return false;
        }
    }
}

bool pd_link_send(pd_link *link, const pd_frame *frame, struct iovec parts[], size_t count, pd_patience *patience,
                  pd_error *err)
{
    if (!pd_buffer_reserve(&link->head, frame->body.size + frame->reset.size + PD_FRAME_OVERHEAD, err))
        return false;

    uint8_t *end = pd_frame_write_head(frame, PD_REQUEST, link->head.data);
    parts[0] = (struct iovec){link->head.data, (size_t)(end - link->head.data)};
    return send_all(link, parts, count, patience, err);
}

bool pd_link_send_whole(pd_link *link, pd_span frame, pd_patience *patience, pd_error *err)
{
    return send_all(link, &(struct iovec){(void *)frame.data, frame.size}, 1, patience, err);
}

void pd_link_post(pd_link *link, const pd_frame *frame)
{
    pd_buffer *unsent = &link->unsent;
    pd_error err;

    if (!pd_buffer_reserve(unsent, unsent->size + frame->body.size + PD_FRAME_OVERHEAD, &err))
        return;
    unsent->size = (size_t)(pd_frame_write_head(frame, PD_REQUEST, unsent->data + unsent->size) - unsent->data);
    send_leftovers(link);

    /* Its reply is of no use, but a client that does nothing else must still read. */
    receive_all(link);
}

/* ---- Both ---- */

bool pd_link_connect(pd_link *link, pd_patience *patience, pd_error *err)
{
    int fd;

    if (!patience->began_ns)
        patience->began_ns = pd_now_ns();
    do {
        uint64_t left_ns = time_left_ns(link, patience, pd_now_ns());

        patience->consulted_ns = 0;
        if (!consult_caller(link, patience, pd_now_ns(), err))
            return false;
        fd = pd_dial(&link->address, left_ns == PD_NEVER ? 0 : left_ns / PD_MICROSECOND + 1, err);
    } while (fd < 0 && err->code == PD_INTERRUPTED);
    link->is_unreachable = fd < 0;
    if (fd < 0) {
        pd_error_prefix(err, "cannot connect to %s", link->address.text);
        return false;
    }
    link->channel = (pd_channel){.fd = fd};
    link->forks = forks;
    link->generation++;
    link->farewell.code = PD_OK;
    return true;
}

bool pd_link_may_sleep(pd_link *link)
{
    pd_link_poll(link);
    if (link->channel.fd < 0 || link->tickets.ready || link->unsent.size > 0)
        return false;
    return !link->channel.rings || pd_channel_await(&link->channel, true, false);
}

void pd_link_woke(pd_link *link)
{
    if (!pd_link_is_up(link) || !link->channel.rings)
        return;
    pd_channel_stay_awake(&link->channel);
    take_wake_ups(link);
}

bool pd_link_await(pd_link *link, const pd_slot *slot, pd_patience *patience, pd_error *err)
{
    bool ok = true;

    while (ok && pd_link_is_up(link) && slot->state == PD_AWAITED) {
        if (receive(link)) {
            pd_waiter_found(&link->waiter);
        } else if (link->channel.fd >= 0) {
            ok = wait_a_while(link, link->unsent.size > 0, patience, err);
            send_leftovers(link);
        }
    }
    return ok;
}

bool pd_link_poll(pd_link *link)
{
    if (!pd_link_is_up(link))
        return false;
    send_leftovers(link);
    if (link->channel.fd >= 0 && receive(link))
        return true;
    if (link->channel.rings)
        pd_link_check_alive(link, CONSULT_EVERY_NS);
    return false;
}

void pd_link_free(pd_link *link)
{
    if (pd_link_is_up(link)) /* a forked child may hold the socket open too */
        shutdown(link->channel.fd, SHUT_RDWR);
    pd_channel_close(&link->channel);
    pd_tickets_free(&link->tickets);
    free(link->received.data);
    free(link->head.data);
    free(link->unsent.data);
}
