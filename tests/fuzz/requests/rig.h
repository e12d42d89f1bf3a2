/* A daemon of two workers on one thread, which moves only when told to.
 *
 * The sessions, pollers, runners and registry are the real ones. The linker puts the rig in place of
 * the clock, the thread pool and sleeping, so that the same input always takes the same course. */
#ifndef PD_FUZZ_RIG_H
#define PD_FUZZ_RIG_H

#include "api/session.h"
#include "tests/fuzz/requests/models.h"

enum { WORKERS = 2, MAX_FRAME = 512 * 1024, STALL_SECONDS = 1000 };

enum { PUBLISH_TOKEN = 2, TOKENS };

extern const char *const rig_tokens[TOKENS];

void rig_start(void);

/* Requires that the daemon has given everything back. Its clients must have hung up. */
void rig_stop(void);

pd_api *rig_api(size_t index);

/* Returns the client's socket. */
int rig_connect(size_t index, bool is_local);

/* One turn of a worker's loop. True if it had anything to do. */
bool rig_turn(size_t index);

/* Does the oldest work that waits for the thread pool or the main thread. False if there is none. */
bool rig_do_errand(void);

/* Runs until every worker would sleep for ever. The clients move only while all are asleep, so one that is
 * not woken stays so. move_clients() returns whether they did anything. */
void rig_settle(bool (*move_clients)(void));

void rig_pass_time(uint64_t ns);

/* Swaps in an edition, as a reload would. `style` chooses how it is batched. */
void rig_install(model_kind kind, size_t edition, size_t style);

/* Has a worker give connections to the other. */
void rig_shed(size_t index, size_t count);

/* From then on, peers that are not local need that token or the publisher's. */
void rig_ask_for_token(size_t token);
bool rig_needs_token(void);

void rig_drain(void);

#endif
