#include "engine/space.h"

/* Looking further would make a graph with very many gaps take quadratic time. */
enum { MAX_GAPS_VISITED = 256 };

void pd_space_take(pd_space *space, pd_buffer *buffer)
{
    pd_buffer **best = NULL, **link = &space->gaps;

    for (size_t visited = 0; *link && visited < MAX_GAPS_VISITED; link = &(*link)->next, visited++) {
        const pd_buffer *gap = *link;

        /* A gap at the end will do whatever its size, since the space can grow. */
        if (gap->size >= buffer->size ? !best || gap->size < (*best)->size
                                      : !best && gap->offset + gap->size == space->size)
            best = link;
    }
    buffer->offset = best ? (*best)->offset : space->size;
    if (buffer->offset + buffer->size > space->size)
        space->size = buffer->offset + buffer->size;
    if (best && (*best)->size > buffer->size) {
        (*best)->offset += buffer->size;
        (*best)->size -= buffer->size;
    } else if (best) {
        *best = (*best)->next;
    }
}

static void merge_with_next(pd_buffer *gap)
{
    if (gap && gap->next && gap->offset + gap->size == gap->next->offset) {
        gap->size += gap->next->size;
        gap->next = gap->next->next;
    }
}

void pd_space_give_back(pd_space *space, pd_buffer *buffer)
{
    pd_buffer *before = NULL, **link = &space->gaps;

    for (size_t visited = 0; *link && (*link)->offset < buffer->offset; link = &before->next) {
        if (++visited == MAX_GAPS_VISITED)
            return;
        before = *link;
    }
    buffer->next = *link;
    *link = buffer;
    merge_with_next(buffer);
    merge_with_next(before);
}
