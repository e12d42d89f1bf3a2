/* Who may predict, and who may publish.
 *
 * Threads: plain data. Each worker has a copy. */
#ifndef PD_ACCESS_H
#define PD_ACCESS_H

#include "net/listener.h"
#include "proto/frame.h"
#include "proto/token.h"

enum { PD_MAX_PUBLISHERS = 64 };

/* Each includes those before it. */
typedef enum { PD_NO_RIGHTS, PD_MAY_PREDICT, PD_MAY_PUBLISH } pd_rights;

/* Tokens are kept and compared as hashes, so that timing tells nothing of one, not even its length. Zeros for none. */
typedef struct {
    uint8_t bytes[32];
} pd_digest;

typedef struct {
    size_t count;
    pd_digest items[PD_MAX_TOKENS];
} pd_digest_list;

typedef struct {
    size_t count;
    uid_t items[PD_MAX_PUBLISHERS];
} pd_user_list;

typedef struct {
    pd_digest_list tokens, publish_tokens;
    pd_user_list publishers; /* besides root and the daemon's user */
    uint64_t timeout_ns;     /* for a peer to give its token */
    size_t max_strangers;    /* peers that have yet to, on one worker */
} pd_access;

/* Either path may be NULL. Blocks. */
bool pd_access_read_tokens(pd_access *access, const char *token_file, const char *publish_token_file, pd_error *err);

/* Whether TCP and HTTP peers need one, on loopback too: a proxy's clients arrive from there. */
static inline bool pd_access_needs_token(const pd_access *access)
{
    return access->tokens.count > 0;
}

pd_digest pd_digest_of(pd_span token);

/* What a peer may do, given the token that it has shown. */
pd_rights pd_access_rights(const pd_access *access, const pd_peer *peer, const pd_digest *token);

/* False, with what the peer lacks, unless it may publish. */
bool pd_access_check_publisher(const pd_access *access, const pd_peer *peer, const pd_digest *token, pd_error *err);

#endif
