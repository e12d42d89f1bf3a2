/* Addresses as users write them: unix:PATH, shm:PATH, tcp:HOST:PORT, http:HOST:PORT or a bare PATH. */
#ifndef PD_ADDRESS_H
#define PD_ADDRESS_H

#include <netdb.h>
#include <sys/un.h>

#include "common/error.h"

typedef enum { PD_SHM, PD_UNIX, PD_TCP, PD_HTTP } pd_carrier;

typedef struct {
    pd_carrier carrier;
    char text[320];           /* with its scheme, for messages */
    struct sockaddr_un local; /* for PD_SHM and PD_UNIX */
    char host[256], port[6];  /* for the others */
} pd_address;

static inline bool pd_address_is_local(const pd_address *address)
{
    return address->carrier == PD_SHM || address->carrier == PD_UNIX;
}

/* Whether only this machine can reach it. Asks no name server, so of names only localhost counts. */
bool pd_address_is_private(const pd_address *address);

bool pd_address_parse(const char *text, pd_address *address, pd_error *err);

/* Where a user's daemon and clients meet when told nothing. Makes the socket's
 * folder if it is missing, and refuses one that another user could enter. */
bool pd_address_default(pd_address *address, pd_error *err);

/* Where a client goes when told nothing: there if the socket exists, and else to the system's daemon if that does. */
bool pd_address_find_daemon(pd_address *address, pd_error *err);

/* Makes a relative path absolute where that fits, so that it survives a chdir(). */
void pd_address_anchor(pd_address *address);

/* The caller frees the result with freeaddrinfo(). */
struct addrinfo *pd_address_resolve(const pd_address *address, pd_error *err);

#endif
