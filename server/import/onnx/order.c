#include "import/onnx/order.h"

#include "import/map.h"

typedef struct {
    size_t count;
    const char **names;
} name_list;

typedef struct vertex {
    Onnx__NodeProto *node;
    name_list needs; /* its inputs, and what its subgraphs take from outside */
    size_t needs_met;
    struct vertex *waiter; /* the node that is waiting for this one */
    enum { UNSEEN, WAITING, PLACED } state;
} vertex;

typedef struct {
    pd_job *job;
    Onnx__GraphProto *graph;
    pd_map producers;
    name_list outer; /* what the graph uses and does not define */
} sorter;

static name_list order_graph(pd_job *job, Onnx__GraphProto *graph);

static void define(sorter *s, const char *name, const vertex *producer)
{
    if (*name && pd_map_get(&s->producers, name))
        pd_refuse(s->job, "the graph defines \"%s\" twice", name);
    pd_map_put(s->job, &s->producers, name, producer);
}

static void describe(sorter *s, vertex *v, Onnx__NodeProto *node)
{
    v->node = node;
    for (size_t i = 0; i < node->n_output; i++)
        define(s, node->output[i], v);
    for (size_t i = 0; i < node->n_input; i++)
        if (*node->input[i])
            PD_APPEND(s->job, v->needs.names, v->needs.count, node->input[i]);
    for (size_t i = 0; i < node->n_attribute; i++) {
        const name_list captured = node->attribute[i]->g ? order_graph(s->job, node->attribute[i]->g) : (name_list){0};

        for (size_t k = 0; k < captured.count; k++)
            PD_APPEND(s->job, v->needs.names, v->needs.count, captured.names[k]);
    }
}

static vertex *find_producer(sorter *s, const char *name)
{
    vertex *producer = pd_map_get(&s->producers, name);

    if (!producer)
        PD_APPEND(s->job, s->outer.names, s->outer.count, name);
    return producer;
}

/* Depth first, without recursion: a chain may be as long as the graph. */
static void place(sorter *s, vertex *v)
{
    while (v) {
        v->state = WAITING;
        if (v->needs_met == v->needs.count) {
            v->state = PLACED;
            s->graph->node[s->graph->n_node++] = v->node;
            v = v->waiter;
            continue;
        }
        const char *name = v->needs.names[v->needs_met++];
        vertex *producer = find_producer(s, name);
        if (producer && producer->state == WAITING)
            pd_refuse(s->job, "the graph has a cycle through \"%s\"", name);
        if (producer && producer->state == UNSEEN) {
            producer->waiter = v;
            v = producer;
        }
    }
}

static name_list order_graph(pd_job *job, Onnx__GraphProto *graph)
{
    static const vertex given = {.state = PLACED};
    const size_t count = graph->n_node;
    vertex *vertices = pd_alloc(job, count, sizeof *vertices);
    sorter s = {job, graph};

    for (size_t i = 0; i < graph->n_input; i++)
        define(&s, graph->input[i]->name, &given);
    for (size_t i = 0; i < graph->n_initializer; i++)
        define(&s, graph->initializer[i]->name, &given);
    for (size_t i = 0; i < count; i++)
        describe(&s, &vertices[i], graph->node[i]);

    graph->n_node = 0;
    for (size_t i = 0; i < count; i++)
        if (vertices[i].state == UNSEEN)
            place(&s, &vertices[i]);
    for (size_t i = 0; i < graph->n_output; i++)
        find_producer(&s, graph->output[i]->name);
    return s.outer;
}

void pd_order_nodes(pd_job *job, Onnx__GraphProto *graph)
{
    const name_list undefined = order_graph(job, graph);

    if (undefined.count > 0)
        pd_refuse(job, "the graph uses \"%s\", which nothing defines", undefined.names[0]);
}
