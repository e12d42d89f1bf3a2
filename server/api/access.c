#include "api/access.h"

#include <sodium.h>
#include <unistd.h>

pd_digest pd_digest_of(pd_span token)
{
    pd_digest digest;

    crypto_generichash(digest.bytes, sizeof digest.bytes, token.data, token.size, NULL, 0);
    return digest;
}

static bool is_listed(const pd_digest_list *list, const pd_digest *token)
{
    bool found = false;

    for (size_t i = 0; i < list->count; i++)
        found |= sodium_memcmp(list->items[i].bytes, token->bytes, sizeof token->bytes) == 0;
    return found;
}

static bool read_digests(const char *path, pd_digest_list *list, pd_error *err)
{
    pd_tokens tokens;
    bool ok = !path || pd_tokens_read(path, &tokens, err);

    for (list->count = 0; ok && path && list->count < tokens.count; list->count++) {
        const char *token = tokens.items[list->count];
        list->items[list->count] = pd_digest_of((pd_span){(const uint8_t *)token, strlen(token)});
    }
    sodium_memzero(&tokens, sizeof tokens);
    return ok;
}

bool pd_access_read_tokens(pd_access *access, const char *token_file, const char *publish_token_file, pd_error *err)
{
    if (sodium_init() < 0)
        return pd_fail(err, PD_SYSTEM, "libsodium cannot start");
    if (!read_digests(token_file, &access->tokens, err) ||
        !read_digests(publish_token_file, &access->publish_tokens, err))
        return false;
    for (size_t i = 0; i < access->tokens.count; i++)
        if (is_listed(&access->publish_tokens, &access->tokens.items[i]))
            return pd_fail(err, PD_BAD_SETTING, "%s and %s have the same token, so whoever may predict could publish",
                           token_file, publish_token_file);
    return true;
}

static pd_rights rights_of_token(const pd_access *access, const pd_digest *token)
{
    if (is_listed(&access->publish_tokens, token))
        return PD_MAY_PUBLISH;
    return is_listed(&access->tokens, token) || !pd_access_needs_token(access) ? PD_MAY_PREDICT : PD_NO_RIGHTS;
}

/* The socket's mode has already decided who may predict. */
static pd_rights rights_of_user(const pd_access *access, uid_t uid)
{
    for (size_t i = 0; i < access->publishers.count; i++)
        if (access->publishers.items[i] == uid)
            return PD_MAY_PUBLISH;
    return uid == 0 || uid == geteuid() ? PD_MAY_PUBLISH : PD_MAY_PREDICT;
}

pd_rights pd_access_rights(const pd_access *access, const pd_peer *peer, const pd_digest *token)
{
    return peer->is_local ? rights_of_user(access, peer->uid) : rights_of_token(access, token);
}

bool pd_access_check_publisher(const pd_access *access, const pd_peer *peer, const pd_digest *token, pd_error *err)
{
    if (pd_access_rights(access, peer, token) == PD_MAY_PUBLISH)
        return true;
    if (peer->is_local)
        return pd_fail(err, PD_DENIED,
                       "user %u may not change models; only root, the daemon's user and its `publishers` may",
                       (unsigned)peer->uid);
    if (access->publish_tokens.count == 0)
        return pd_fail(err, PD_DENIED,
                       "the daemon has no publish_token_file, so models can be changed only through the Unix socket");
    return pd_fail(err, PD_DENIED, "changing models through TCP takes the publish token");
}
