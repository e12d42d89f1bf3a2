/* Addresses as users write them: unix:PATH, shm:PATH, tcp:HOST:PORT or a bare PATH. */
#ifndef PD_ADDRESS_H
#define PD_ADDRESS_H

#include <netdb.h>
#include <sys/un.h>

#include "common/error.h"

typedef enum { PD_SHM, PD_UNIX, PD_TCP } pd_carrier;

typedef struct {
    pd_carrier carrier;
    char text[320];           /* with its scheme, for messages */
    struct sockaddr_un local; /* for PD_SHM and PD_UNIX */
    char host[256], port[6];  /* for PD_TCP */
} pd_address;

bool pd_address_parse(const char *text, pd_address *address, pd_error *err);

/* Where a user's daemon and clients meet when told nothing. Makes the socket's
 * folder if it is missing, and refuses one that another user could enter. */
bool pd_address_default(pd_address *address, pd_error *err);

/* Makes a relative path absolute where that fits, so that it survives a chdir(). */
void pd_address_anchor(pd_address *address);

/* The caller frees the result with freeaddrinfo(). */
struct addrinfo *pd_address_resolve(const pd_address *address, pd_error *err);

#endif
