/* Hands out offsets in an arena that does not exist yet, and takes them back for reuse. */
#ifndef PD_SPACE_H
#define PD_SPACE_H

#include <stddef.h>

typedef struct pd_buffer {
    size_t offset, size;
    size_t readers; /* still to come */
    struct pd_buffer *next;
} pd_buffer;

/* Starts as {0}. */
typedef struct {
    size_t size;
    pd_buffer *gaps; /* by offset, none touching another */
} pd_space;

/* Sets the offset of a buffer whose size is set. */
void pd_space_take(pd_space *space, pd_buffer *buffer);

/* The buffer's struct then belongs to the space. */
void pd_space_give_back(pd_space *space, pd_buffer *buffer);

#endif
