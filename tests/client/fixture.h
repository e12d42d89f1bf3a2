/* libpredictd against the real daemon, at $PREDICTD_ADDRESS. test_c_client.py makes the models. */
#ifndef PD_TEST_CLIENT_FIXTURE_H
#define PD_TEST_CLIENT_FIXTURE_H

#include <sys/types.h>

#include "client/c/predictd.h"
#include "common/util.h"
#include "tests/support/test.h"

enum { WIDTH = 3, MANY_ROWS = 200000 }; /* many times the size of a ring or a socket's buffer */

extern pd_error err;
extern pid_t daemon_pid;
extern pd_client *client;
extern pd_model *model;
extern const char *flags[4]; /* for the daemon */
extern float many[MANY_ROWS * WIDTH];

/* Each test starts connected to a daemon whose model "m" doubles its input. */
void set_up(void);
void tear_down(void);

/* Serves `file` as "m" from a link named `path`. */
void start_daemon(const char *file, const char *path);
void stop_daemon(int signal);
void freeze_daemon(void);
void connect_with(const pd_options *options);

pd_tensor rows_at(size_t first, size_t count);
bool is_scaled(const pd_result *result, pd_tensor input, float factor);
pd_ticket submit(pd_tensor input);

void assert_predicts(pd_tensor input, float factor);
void assert_fails(pd_tensor input, pd_code code, const char *words);
void assert_collects(pd_ticket ticket, pd_tensor input);

#endif
