/* One call of a layer or function, as its converter sees it.
 *
 * Keyword arguments that the converter has not looked at are refused after it
 * returns, so that none can be ignored by oversight. */
#ifndef PD_IMPORT_CALL_H
#define PD_IMPORT_CALL_H

#include "import/keras/layer.h"

struct pd_call {
    pd_job *job;
    pd_builder *builder;
    pd_keras *keras;
    pd_layer *layer;
    const pd_layer_type *type;
    const pd_item *config;
    pd_item arguments, keywords; /* a list and a dictionary */
    bool is_training;            /* the model was built with training=True here */
    pd_values further_outputs;   /* after the one that the converter returns */
    pd_values inputs;            /* listed once for pd_input_mask, since a merge may have thousands */
};

#define PD_ONE_ARGUMENT(item) ((pd_item){PD_ITEM_LIST, .count = 1, .items = (item)})

/* Calls a layer on behalf of `caller`, which is NULL for the whole model. Returns at least one output. */
pd_values pd_call_layer(const pd_call *caller, pd_layer *layer, pd_item arguments, pd_item keywords);

/* The same with tensors as the first argument, and no others. */
pd_values pd_apply_layer(const pd_call *caller, pd_layer *layer, pd_values inputs);

/* Applies the activation that the option `key` of `layer` names. */
pd_value *pd_activate(const pd_call *call, const pd_layer *layer, const char *key, pd_value *x);

/* A keyword argument, or else an entry of the configuration. */
pd_item *pd_option(pd_call *call, const char *keys);

/* An option that is off unless it is given. */
bool pd_is_on(pd_call *call, const char *keys);

/* The axes of x that the option "axis" names. */
pd_axes pd_axes_or_last(pd_call *call, const pd_value *x);

/* An argument that may also be given by position. */
pd_item *pd_argument(pd_call *call, size_t position, const char *keys);

/* The same, but None is refused. */
pd_item *pd_required(pd_call *call, size_t position, const char *keys);
pd_value *pd_operand(pd_call *call, size_t position, const char *keys);

#define PD_BY_NAME SIZE_MAX /* a position that no argument has */

pd_item *pd_first_argument(pd_call *call);
pd_value *pd_first_operand(pd_call *call); /* it as one tensor */
pd_values pd_inputs(pd_call *call);        /* the tensors in the first argument; at least one */
pd_value *pd_input_as_is(pd_call *call);
pd_value *pd_input(pd_call *call); /* as float32 */

/* The mask of the `index`th input: the "mask" argument's, or else the one that it carries. May be NULL. */
pd_value *pd_input_mask(pd_call *call, size_t index);

/* The value with another mask, or with none. */
pd_value *pd_masked(const pd_value *value, pd_value *mask);

/* The layer's variable, which must have that rank. NULL if it was not declared. */
pd_value *pd_variable_of(const pd_layer *layer, const char *name, size_t rank);

void pd_expect_rank(const pd_value *x, size_t rank);
bool pd_is_channels_first(pd_call *call);

/* For layers that act at random in training. */
void pd_expect_inference(const pd_call *call);

noreturn void pd_refuse_option(pd_call *call, const char *key, const char *value);

/* Returns the first value, and makes the others further outputs. */
pd_value *pd_return_all(pd_call *call, pd_values outputs);

#endif
