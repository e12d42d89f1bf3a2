/* Connects a socket to an address. */
#ifndef PD_CLIENT_DIAL_H
#define PD_CLIENT_DIAL_H

#include "proto/address.h"

/* Returns the socket, or -1. A signal ends it with PD_INTERRUPTED. */
int pd_dial(const pd_address *address, uint64_t timeout_us, pd_error *err);

#endif
