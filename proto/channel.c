#include "proto/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

typedef struct {
    alignas(struct cmsghdr) uint8_t bytes[CMSG_SPACE(sizeof(int))];
} descriptor_envelope;

static ssize_t from_socket_call(ssize_t moved)
{
    if (moved > 0)
        return moved;
    return moved < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : PD_CHANNEL_ENDED;
}

/* Failure is harmless: a full socket holds wake-ups already, and a death shows on the next read. */
static void wake_other_end(pd_channel *channel)
{
    send(channel->fd, "", 1, SEND_FLAGS);
}

/* For a small frame, joining the parts here is quicker than having sendmsg() do it. */
static ssize_t send_parts(int fd, const struct iovec *parts, size_t count)
{
    uint8_t joined[1024], *end = joined;

    for (size_t i = 0; i < count; i++) {
        if (parts[i].iov_len > (size_t)(joined + sizeof joined - end))
            return sendmsg(fd, &(struct msghdr){.msg_iov = (struct iovec *)parts, .msg_iovlen = count}, SEND_FLAGS);
        if (parts[i].iov_len > 0)
            end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
    }
    return send(fd, joined, (size_t)(end - joined), SEND_FLAGS);
}

ssize_t pd_channel_send(pd_channel *channel, const struct iovec *parts, size_t count)
{
    bool wake;

    if (!channel->rings)
        return from_socket_call(send_parts(channel->fd, parts, count));

    size_t written = pd_ring_write(&channel->writer, parts, count, &wake);
    if (wake)
        wake_other_end(channel);
    return (ssize_t)written;
}

ssize_t pd_channel_receive(pd_channel *channel, uint8_t *to, size_t size)
{
    bool wake;

    if (!channel->rings)
        return from_socket_call(recv(channel->fd, to, size, MSG_DONTWAIT));

    ssize_t got = pd_ring_read(&channel->reader, to, size, &wake);
    if (wake)
        wake_other_end(channel);
    return got < 0 ? PD_CHANNEL_ENDED : got;
}

static bool map_rings(pd_channel *channel, int memory, bool is_daemon)
{
    pd_ring_pair *rings = mmap(NULL, sizeof *rings, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

    if (rings == MAP_FAILED)
        return false;
    channel->rings = rings;
    channel->reader = (pd_ring_reader){.ring = is_daemon ? &rings->requests : &rings->replies};
    channel->writer = (pd_ring_writer){.ring = is_daemon ? &rings->replies : &rings->requests};
    return true;
}

static bool send_descriptor(int socket, int descriptor, const uint8_t *data, size_t size)
{
    descriptor_envelope envelope = {0};
    struct iovec part = {(void *)data, size};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &envelope, .msg_controllen = sizeof envelope};
    struct cmsghdr *control = CMSG_FIRSTHDR(&message);

    *control = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
    return sendmsg(socket, &message, SEND_FLAGS) == (ssize_t)size;
}

bool pd_channel_offer_rings(pd_channel *channel, const uint8_t *reply, size_t size, pd_error *err)
{
    int memory = memfd_create("predictd-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    /* Sealed, or the client could shrink it and kill us with SIGBUS. */
    bool ok = memory >= 0 && ftruncate(memory, sizeof(pd_ring_pair)) == 0 &&
              fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
              map_rings(channel, memory, true) && send_descriptor(channel->fd, memory, reply, size);

    if (!ok) {
        pd_fail_errno(err, "cannot set up shared memory");
        if (channel->rings)
            munmap(channel->rings, sizeof *channel->rings);
        channel->rings = NULL;
    }
    if (memory >= 0)
        close(memory);
    return ok;
}

static bool accept_rings(pd_channel *channel, int memory)
{
    struct stat status;
    bool ok =
        fstat(memory, &status) == 0 && status.st_size == sizeof(pd_ring_pair) && map_rings(channel, memory, false);

    /* The client takes the cost of allocating the pages, so that no worker does. Older kernels fault them in later. */
    if (ok)
        madvise(channel->rings, sizeof *channel->rings, MADV_POPULATE_WRITE);
    close(memory);
    return ok;
}

static ssize_t receive_with_descriptor(pd_channel *channel, uint8_t *to, size_t size)
{
    descriptor_envelope envelope;
    struct iovec part = {to, size};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &envelope, .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = from_socket_call(recvmsg(channel->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    const struct cmsghdr *control = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    int memory;

    if (!control || control->cmsg_type != SCM_RIGHTS)
        return got;
    memcpy(&memory, CMSG_DATA(control), sizeof memory);
    return accept_rings(channel, memory) ? got : PD_CHANNEL_ENDED;
}

ssize_t pd_channel_receive_offer(pd_channel *channel, uint8_t *to, size_t size)
{
    return (channel->rings ? pd_channel_receive : receive_with_descriptor)(channel, to, size);
}

bool pd_channel_take_wake_ups(pd_channel *channel)
{
    uint8_t wake_ups[64];

    return from_socket_call(recv(channel->fd, wake_ups, sizeof wake_ups, MSG_DONTWAIT)) != PD_CHANNEL_ENDED;
}

bool pd_channel_await(pd_channel *channel, bool wants_data, bool wants_room)
{
    return (!wants_data || pd_ring_await_data(&channel->reader)) &&
           (!wants_room || pd_ring_await_room(&channel->writer));
}

void pd_channel_stay_awake(pd_channel *channel)
{
    atomic_store_explicit(&channel->reader.ring->reader_sleeps, 0, memory_order_relaxed);
    atomic_store_explicit(&channel->writer.ring->writer_sleeps, 0, memory_order_relaxed);
}

void pd_channel_close(pd_channel *channel)
{
    if (channel->rings)
        munmap(channel->rings, sizeof *channel->rings);
    if (channel->fd >= 0)
        close(channel->fd);
    *channel = (pd_channel){.fd = -1};
}
