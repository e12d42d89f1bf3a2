/* HTTP requests, through libmicrohttpd and the handlers to their responses, each on a connection of its own.
 *
 * Requests are parted by three newlines. Each is a byte of flags, its path after /v2/, a newline and its body, in
 * which the first NUL parts the JSON from the binary tensors. */
#include <unistd.h>

#include "common/clock.h"
#include "http/server.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/http/verdict.h"
#include "tests/fuzz/requests/rig.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/script.h"

#define SEPARATOR "\n\n\n"

enum { REQUESTS_MAX = 6, TURNS_MAX = 1000000, CHUNK = 7 };
enum { IS_GET = 1, IS_CHUNKED = 2, OVERLAPS_NEXT = 4, VANISHES = 8, IS_RAW = 16 };

typedef struct {
    unsigned flags;
    int fd;
    pd_span path, json, binary;
    char *sent, *received;
    size_t size, done, received_size;
    FILE *receiving;
} exchange;

static exchange exchanges[REQUESTS_MAX];
static size_t exchange_count;
static pd_http *http;

static pd_span take_until(pd_span *script, const char *mark, size_t size)
{
    const uint8_t *found = memmem(script->data, script->size, mark, size);
    const pd_span taken = take_bytes(script, found ? (size_t)(found - script->data) : script->size);

    take_bytes(script, size);
    return taken;
}

static void write_body(FILE *stream, pd_span bytes, bool is_chunked)
{
    while (bytes.size > 0) {
        const pd_span piece = take_bytes(&bytes, is_chunked ? CHUNK : SIZE_MAX);
        if (is_chunked)
            fprintf(stream, "%zx\r\n", piece.size);
        fwrite(piece.data, 1, piece.size, stream);
        fputs(is_chunked ? "\r\n" : "", stream);
    }
}

static void write_request(FILE *stream, const exchange *self)
{
    const bool is_chunked = self->flags & IS_CHUNKED;

    fputs(self->flags & IS_GET ? "GET /v2/" : "POST /v2/", stream);
    for (size_t i = 0; i < self->path.size; i++)
        fprintf(stream, "%%%02x", self->path.data[i]);
    fputs(" HTTP/1.1\r\nConnection: close\r\n", stream);
    if (self->binary.size > 0)
        fprintf(stream, "Inference-Header-Content-Length: %zu\r\n", self->json.size);
    if (is_chunked)
        fputs("Transfer-Encoding: chunked\r\n\r\n", stream);
    else
        fprintf(stream, "Content-Length: %zu\r\n\r\n", self->json.size + self->binary.size);
    write_body(stream, self->json, is_chunked);
    write_body(stream, self->binary, is_chunked);
    fputs(is_chunked ? "0\r\n\r\n" : "", stream);
}

static void begin(exchange *self, pd_span text)
{
    int ends[2];

    *self = (exchange){(unsigned)take_number(&text, 1)};

    FILE *stream = open_memstream(&self->sent, &self->size);
    if (self->flags & IS_RAW) {
        write_body(stream, text, false);
    } else {
        self->path = take_until(&text, "\n", 1);
        self->path.size = PD_MIN(self->path.size, (size_t)1000); /* or libmicrohttpd would answer */
        self->json = take_until(&text, "", 1);
        self->binary = text;
        write_request(stream, self);
    }
    fclose(stream);
    self->receiving = open_memstream(&self->received, &self->received_size);
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    self->fd = ends[1];
    pd_http_attach(http, pd_http_session_make(ends[0], &(pd_peer){PD_HTTP}));
}

static void hang_up(exchange *self)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

static bool move(exchange *self)
{
    static char bytes[64 * PD_KIB];

    if (self->fd < 0)
        return false;
    if (self->done < self->size) {
        const ssize_t sent = send(self->fd, self->sent + self->done, self->size - self->done, MSG_NOSIGNAL);
        self->done += (size_t)PD_MAX(sent, 0);
        if (sent > 0)
            return true;
    }

    const ssize_t got = self->flags & VANISHES ? 0 : recv(self->fd, bytes, sizeof bytes, 0);
    if (got > 0)
        fwrite(bytes, 1, (size_t)got, self->receiving);
    if (got == 0)
        hang_up(self);
    return got >= 0;
}

static void settle(void)
{
    for (size_t turns = 0, still = 0; still < 2; turns++) {
        bool is_busy = false;

        require(turns < TURNS_MAX);
        for (size_t i = 0; i < exchange_count; i++)
            is_busy |= move(&exchanges[i]);
        is_busy |= pd_http_poll(http);
        is_busy |= rig_turn(0);
        is_busy = is_busy || rig_turn(1) || rig_do_errand() || pd_runner_due_ns(rig_api(0)->runner) != PD_NEVER;
        still = is_busy ? 0 : still + 1;
        rig_api(0)->poller->loop_due_ns = rig_api(1)->poller->loop_due_ns = 0;
    }
}

static void end(exchange *self)
{
    hang_up(self);
    fclose(self->receiving);
    if (!(self->flags & (VANISHES | IS_RAW)))
        judge(self->path, self->json, self->binary, (pd_span){(uint8_t *)self->received, self->received_size});
    free(self->sent);
    free(self->received);
}

static void ignore_release(void *context, bool was_surplus)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pd_span script = {data, size};
    pd_error err;

    rig_start();
    exchange_count = 0;
    require((http = pd_http_start(rig_api(0), ignore_release, NULL, &err)));
    pd_http_configure(http, STALL_SECONDS * PD_SECOND);
    settle();
    while (exchange_count < REQUESTS_MAX && script.size > 0) {
        exchange *next = &exchanges[exchange_count++];
        begin(next, take_until(&script, SEPARATOR, strlen(SEPARATOR)));
        if (!(next->flags & OVERLAPS_NEXT))
            settle();
    }
    settle();
    for (size_t i = 0; i < exchange_count; i++)
        end(&exchanges[i]);
    settle();
    require(pd_http_connection_count(http) == 0);
    pd_http_stop(http);
    rig_stop();
    pd_http_free(http);
    return 0;
}
