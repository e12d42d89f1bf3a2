#include "import/keras/wiring.h"

/* Where Keras 2 would refer to a tensor, this "layer" marks a constant. */
#define CONSTANT "_CONSTANT_VALUE"

typedef struct {
    pd_layer *layer;
    const pd_item *record;
    bool is_started;
    pd_values outputs;
} node;

typedef struct {
    node *nodes;
    size_t count;
    int64_t first_number;
    bool is_functional;
} station;

typedef struct {
    pd_call *call;
    pd_map stations; /* by layer name */
    node **pending;
    size_t pending_count;
} walk;

/* [name, node, output], to which Keras 2 may add the call's keyword arguments. */
static bool is_triple(const pd_item *item)
{
    return (item->count == 3 || item->count == 4) && pd_at(item, 0)->kind == PD_ITEM_TEXT &&
           pd_at(item, 1)->kind == PD_ITEM_INT;
}

/* Keras 3 wraps its triples in a description of the tensor. */
static const pd_item *unwrapped(const pd_item *item)
{
    const pd_item *history = pd_get(pd_get(item, "config"), "keras_history");

    return is_triple(history) ? history : item;
}

static pd_reference read_triple(const pd_item *triple, const char *key)
{
    return (pd_reference){triple->items[0].text, key, pd_as_int(&triple->items[1], 0), pd_as_int(&triple->items[2], 0)};
}

static void collect_references(pd_job *job, const pd_item *item, const char *key, pd_references *found)
{
    item = unwrapped(item);
    if (is_triple(item) && !pd_same(item->items[0].text, CONSTANT))
        PD_APPEND(job, found->at, found->count, read_triple(item, key));
    for (size_t i = is_triple(item) ? 3 : 0; i < item->count; i++)
        collect_references(job, &item->items[i], item->kind == PD_ITEM_DICT ? item->items[i].key : key, found);
}

pd_references pd_references_in(pd_job *job, const pd_item *item)
{
    pd_references found = {0};

    collect_references(job, item, NULL, &found);
    return found;
}

static station *find_station(const walk *w, const char *name)
{
    station *found = pd_map_get(&w->stations, name);

    if (!found)
        pd_refuse(w->call->job, "it refers to a layer \"%s\" that it does not have", name);
    return found;
}

static node *find_node(const walk *w, pd_reference reference)
{
    const station *s = find_station(w, reference.layer);
    const int64_t index = reference.node - s->first_number;

    if (index < 0 || (size_t)index >= s->count)
        pd_refuse(w->call->job, "it refers to a call of layer \"%s\" that it does not have", reference.layer);
    return &s->nodes[index];
}

static pd_value *find_tensor(const walk *w, pd_reference reference)
{
    const pd_values outputs = find_node(w, reference)->outputs;

    if ((size_t)reference.output >= outputs.count)
        pd_refuse(w->call->job, "it refers to an output that layer \"%s\" does not have", reference.layer);
    return outputs.at[reference.output];
}

/* A copy with tensors in the place of references. */
static pd_item resolve(const walk *w, const pd_item *item)
{
    const pd_item *triple = unwrapped(item);
    pd_item copy = *item;

    if (is_triple(triple)) {
        copy = pd_same(triple->items[0].text, CONSTANT) ? triple->items[2]
                                                        : pd_tensor_item(find_tensor(w, read_triple(triple, NULL)));
        copy.key = item->key;
        return copy;
    }
    copy.count = 0;
    for (size_t i = 0; i < item->count; i++)
        pd_push_item(w->call->job, &copy, resolve(w, &item->items[i]));
    return copy;
}

/* Keras 2 records the first argument, wrapped in a list if it is one tensor, and repeats the others in each of its
 * triples. */
static pd_values call_as_keras_2(const walk *w, const node *n)
{
    const bool is_wrapped = n->record->count == 1 && is_triple(pd_at(n->record, 0));
    const pd_item *triple = n->record;

    while (!is_triple(triple) && triple->count > 0)
        triple = &triple->items[0];
    pd_item first = resolve(w, is_wrapped ? pd_at(n->record, 0) : n->record);
    return pd_call_layer(w->call, n->layer, PD_ONE_ARGUMENT(&first), resolve(w, pd_at(triple, 3)));
}

static pd_values call_node(const walk *w, const node *n)
{
    if (pd_is_none(pd_get(n->record, "args")) || !pd_is_keras_3(w->call->keras))
        return call_as_keras_2(w, n);
    return pd_call_layer(w->call, n->layer, resolve(w, pd_get(n->record, "args")),
                         resolve(w, pd_get(n->record, "kwargs")));
}

static void request(walk *w, pd_references needed)
{
    for (size_t i = needed.count; i-- > 0;) {
        node *n = find_node(w, needed.at[i]);

        if (n->outputs.count > 0)
            continue;
        if (n->is_started || pd_is_none(n->record))
            pd_refuse(w->call->job, "layer \"%s\" depends on itself, or on no input of the model", n->layer->name);
        w->pending[w->pending_count++] = n;
    }
}

/* Depth first, without recursion: a model may be thousands of layers deep. */
static void call_pending(walk *w)
{
    while (w->pending_count > 0) {
        node *n = w->pending[w->pending_count - 1];

        if (!n->is_started) {
            n->is_started = true;
            request(w, pd_references_in(w->call->job, n->record));
            continue;
        }
        if (n->outputs.count == 0)
            n->outputs = call_node(w, n);
        w->pending_count--;
    }
}

static void add_station(walk *w, const pd_layer_part *part)
{
    pd_job *job = w->call->job;
    const pd_item *records = pd_get(part->spec, "inbound_nodes");
    station *s = PD_NEW(job, station, .count = PD_MAX(records->count, 1));

    s->is_functional = !pd_is_none(pd_get(part->layer->config, "input_layers"));
    s->first_number = !pd_is_keras_3(w->call->keras) && !pd_is_none(pd_get(part->layer->config, "layers"));
    if (part->layer->config->kind == PD_ITEM_LIST)
        s->first_number = 1;
    PD_NEW_ARRAY(job, s->nodes, s->count);
    for (size_t i = 0; i < s->count; i++)
        s->nodes[i] = (node){part->layer, pd_at(records, i)};
    pd_map_put(job, &w->stations, part->layer->name, s);
}

/* In Keras 2 a nested model's node 0 is its own definition, unless it was
 * built without an input. Then something refers to that node, which tells us. */
static void number_nodes(walk *w, pd_references all)
{
    for (size_t i = 0; i < all.count; i++)
        if (all.at[i].node == 0)
            find_station(w, all.at[i].layer)->first_number = 0;
}

static walk prepare(pd_call *call, pd_references outputs)
{
    const pd_layer *model = call->layer;
    pd_references all = {0};
    walk w = {call};

    for (size_t i = 0; i < model->part_count; i++) {
        add_station(&w, &model->parts[i]);
        collect_references(call->job, pd_get(model->parts[i].spec, "inbound_nodes"), NULL, &all);
    }
    number_nodes(&w, all);
    number_nodes(&w, outputs);
    PD_NEW_ARRAY(call->job, w.pending, all.count + outputs.count);

    /* Keras 3 counts that node only where it lists the outputs. */
    for (size_t i = 0; pd_is_keras_3(call->keras) && i < outputs.count; i++)
        if (find_station(&w, outputs.at[i].layer)->is_functional && outputs.at[i].node > 0)
            outputs.at[i].node--;
    return w;
}

pd_values pd_run_wiring(pd_call *call, pd_values inputs)
{
    const pd_references entries = pd_references_in(call->job, pd_get(call->config, "input_layers"));
    const pd_references exits = pd_references_in(call->job, pd_get(call->config, "output_layers"));
    walk w = prepare(call, exits);
    pd_values outputs = {0};

    for (size_t i = 0; i < PD_MIN(entries.count, inputs.count); i++)
        find_node(&w, entries.at[i])->outputs = (pd_values){1, &inputs.at[i]};
    request(&w, exits);
    call_pending(&w);
    for (size_t i = 0; i < exits.count; i++)
        pd_push_value(call->job, &outputs, find_tensor(&w, exits.at[i]));
    return outputs;
}
