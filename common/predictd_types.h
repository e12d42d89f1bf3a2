/* The types that libpredictd's users and predictd's own code have in common. */
#ifndef PREDICTD_TYPES_H
#define PREDICTD_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Why a call failed. The numbers are those of `Code` in predictd.proto. */
typedef enum {
    PD_OK = 0,
    PD_BAD_INPUT = 1,     /* the request does not suit the model */
    PD_UNKNOWN_MODEL = 2, /* no model has that name */
    PD_BAD_MODEL = 3,     /* a model file cannot be served */
    PD_OVERLOADED = 4,    /* a queue is full; try again later */
    PD_TIMED_OUT = 5,     /* the deadline passed */
    PD_UNAVAILABLE = 6,   /* the daemon is stopping, gone or unreachable */
    PD_DENIED = 7,        /* this peer may not do that */
    PD_PROTOCOL = 8,      /* the other end broke the protocol */
    PD_SYSTEM = 9,        /* the operating system refused something */
    PD_BAD_SETTING = 10,  /* an address, flag or setting is wrong */
    PD_INTERRUPTED = 11,  /* a signal arrived during a wait */
    PD_BAD_EPISODE = 12,  /* the episode is lost, missing or out of step */
} pd_code;

typedef struct {
    pd_code code;      /* for programs */
    char message[508]; /* for people */
} pd_error;

/* Element types, numbered as in ONNX. */
typedef enum {
    PD_FLOAT32 = 1,
    PD_UINT8 = 2,
    PD_INT8 = 3,
    PD_UINT16 = 4,
    PD_INT16 = 5,
    PD_INT32 = 6,
    PD_INT64 = 7,
    PD_BOOL = 9, /* one byte, 0 or 1 */
    PD_FLOAT16 = 10,
    PD_FLOAT64 = 11,
    PD_UINT32 = 12,
    PD_UINT64 = 13,
} pd_dtype;

/* These size the structures below, so they are fixed when predictd is built. */
#ifndef PD_MAX_RANK
#define PD_MAX_RANK 8
#endif
#ifndef PD_MAX_PORTS
#define PD_MAX_PORTS 64 /* inputs of one model; also its outputs */
#endif

enum { PD_FREE = -1 }; /* a declared dimension that may have any size */

typedef struct {
    size_t rank;
    int64_t dims[PD_MAX_RANK];
} pd_shape;

/* An input or output, as its model declares it. */
typedef struct {
    const char *name;
    pd_dtype dtype;
    bool any_rank; /* the model does not say; `shape` is empty */
    pd_shape shape;
} pd_port;

typedef struct {
    size_t input_count, output_count;
    const pd_port *inputs, *outputs;
} pd_signature;

/* A view of row-major elements. It owns nothing. */
typedef struct {
    pd_dtype dtype;
    pd_shape shape;
    const void *data;
} pd_tensor;

/* How a thread waits for the other end. */
typedef enum {
    PD_WAIT_AUTO,  /* polls while that is cheap and pays, else yields or sleeps */
    PD_WAIT_POLL,  /* never gives up its core */
    PD_WAIT_SLEEP, /* never polls */
} pd_wait_mode;

#endif
