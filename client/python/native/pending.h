/* predictd.Pending: a submitted request and, once it is collected, its outcome. */
#ifndef PD_PENDING_H
#define PD_PENDING_H

#include "client/python/native/call.h"

extern PyType_Spec pd_pending_spec;
extern PyTypeObject *pd_pending_type;

/* Takes over the ticket, even on failure. The caller holds the lane. */
PyObject *pd_pending_new(const pd_call *call, pd_ticket ticket);

#endif
