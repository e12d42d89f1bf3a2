/* _native.Pool: the connections to one daemon. It opens another whenever all
 * are in use, so that no thread waits for another's call. */
#ifndef PD_POOL_H
#define PD_POOL_H

#include "client/python/native/lane.h"

typedef struct {
    PyObject_HEAD
    PyObject *arguments; /* hold the address and the token */
    const char *address; /* NULL for the default */
    char *resolved;      /* by the first connection, so that later ones ignore changes of folder or environment */
    pd_options options;
    pd_lane *lanes; /* none leaves before the pool ends */
    bool is_closed;
} pd_pool;

typedef enum { PD_TO_CALL, PD_TO_SUBMIT, PD_TO_BEGIN /* an episode */ } pd_purpose;

extern PyType_Spec pd_pool_spec;
extern PyTypeObject *pd_pool_type;

/* A connected lane, which the caller now holds. */
pd_lane *pd_pool_take(pd_pool *pool, pd_purpose purpose, pd_error *err);

/* pd_raise(), except that a call which close() cut short says so. */
__attribute__((cold)) void pd_pool_raise(const pd_pool *pool, pd_error *err);

#endif
