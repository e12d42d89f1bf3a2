/* ONNX Runtime through its C API, set up for the lowest latency on one thread: every graph optimisation,
 * and inputs and outputs that are wrapped once, so that a call copies and allocates no tensor of ours.
 *
 * Threads: a session belongs to one thread. */
#ifndef BENCH_ORT_H
#define BENCH_ORT_H

#include "loadtest/bench/samples.h"

typedef struct bench_ort bench_ort;

/* Loads the library. Call it once, first. */
bool bench_ort_start(pd_error *err);

const char *bench_ort_version(void);

/* Borrows the signature and the samples until it is closed. The caller owns the result. */
bench_ort *bench_ort_open(const char *path, const pd_signature *signature, const bench_samples *samples, pd_error *err);

/* Runs the sample of that call. `session` is a bench_ort, as a bench_contender's context. */
bool bench_ort_call(void *session, size_t number, pd_error *err);

/* Compares an answer with an output of the last call. Floats may differ by 2e-4 of the output's largest magnitude
 * over all the samples; other types must be equal. */
bool bench_ort_check(const bench_ort *session, size_t output, const void *answer, size_t size, pd_error *err);

/* Accepts NULL. */
void bench_ort_close(bench_ort *session);

#endif
