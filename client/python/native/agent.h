/* Reads the tuples that _agent.py makes into libpredictd's structs, which then point into them. */
#ifndef PD_PYTHON_AGENT_H
#define PD_PYTHON_AGENT_H

#include "client/python/native/python.h"

typedef struct {
    pd_state_pair pairs[PD_MAX_PORTS];
    size_t count;
} pd_state_pairs;

typedef struct {
    pd_agent agent;
    pd_normalization normalize[PD_MAX_PORTS];
    pd_state_pairs state;
} pd_whole_agent;

/* `value` is what a user passed as a head. Returns a new reference, which keeps *head valid. */
PyObject *pd_read_head(PyObject *value, pd_head *head);

bool pd_read_agent(PyObject *fields, pd_whole_agent *whole);

/* For the "O&" format. The first sets a pd_sampling's `seeded` and `seed`; the second fills a pd_state_pairs. */
int pd_parse_seed(PyObject *seed, void *result);
int pd_parse_state(PyObject *fields, void *result);

#endif
