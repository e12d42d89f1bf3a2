/* Keras layers: the table of their types, and the tree of them that a model is.
 *
 * A model is converted in three passes. Its configuration becomes a tree of
 * layers, each of which declares its variables; the weights are read into those
 * (weights.h); and the top layer is called (call.h). */
#ifndef PD_IMPORT_LAYER_H
#define PD_IMPORT_LAYER_H

#include "import/keras/item.h"
#include "import/keras/versions.h"

#define PD_EXPORT_ADVICE                                                                   \
    "export the model to ONNX: model.export(\"model.onnx\", format=\"onnx\") in Keras 3, " \
    "tf2onnx.convert.from_keras(model, output_path=\"model.onnx\") in Keras 2"

typedef struct pd_layer pd_layer;
typedef struct pd_call pd_call;

/* One model's conversion. */
typedef struct {
    pd_job *job;
    pd_builder *builder;
    int version;                     /* of the Keras that saved it, whose behaviour is the one to match */
    bool is_standalone;              /* Keras 2 from before it became a part of TensorFlow */
    int64_t batch, saved_batch;      /* the batch's symbol; the size that the file fixes it at, or PD_FREE */
    bool is_archive;                 /* and not an .h5 file */
    size_t call_count;               /* of layers, so far */
    pd_map layers;                   /* those read so far, to recognise shared ones */
    pd_values states_in, states_out; /* of stateful layers */
} pd_keras;

/* What becomes of the mask on a layer's input. */
typedef enum { PD_DROPS_MASK, PD_KEEPS_MASK, PD_KEEPS_MASK_IN_KERAS_3, PD_SETS_MASK } pd_masking;

/* One row of a family's table, which ends in {0}. */
typedef struct {
    const char *names; /* joined by "|"; for a layer, its Python class comes first */
    pd_value *(*convert)(pd_call *call);
    void (*declare)(pd_layer *layer); /* NULL if it has neither variables nor parts */
    pd_masking masking;
    const char *op; /* for converters that serve several rows */
    size_t rank;    /* likewise: the number of spatial axes */
} pd_layer_type;

typedef struct {
    const char *name;
    bool is_trained;
    pd_value *value;
} pd_variable;

typedef struct {
    const char *path; /* below its owner, in a .keras archive */
    const pd_item *spec;
    pd_layer *layer;
} pd_layer_part;

struct pd_layer {
    pd_keras *keras;
    const pd_layer_type *type;
    const char *name, *class_name, *subject;
    const pd_item *config;
    bool is_function; /* an operation of Keras 3, whose configuration holds its arguments */
    bool is_trainable, is_declared, is_loaded, has_state;
    pd_variable *variables;
    size_t variable_count;
    pd_layer_part *parts; /* the layers inside it */
    size_t part_count;
    size_t levels_inside,
        layers_inside; /* a shared layer counts wherever it occurs, which the file need not spell out */
};

static inline bool pd_is_keras_3(const pd_keras *keras)
{
    return keras->version >= PD_KERAS(3, 0);
}

static inline double pd_hard_sigmoid_slope(const pd_keras *keras)
{
    return pd_is_keras_3(keras) ? 1.0 / 6 : 0.2;
}

/* These return NULL for an unknown name. Functions go by Keras's and TensorFlow's names, in snake case. */
const pd_layer_type *pd_find_layer_type(const char *class_name);
const pd_layer_type *pd_find_function(const char *name);
const pd_layer_type *pd_find_activation(const char *name);

/* "Conv2DTranspose" gives "conv2d_transpose", as in Keras. */
const char *pd_snake_case(pd_job *job, const char *name);

/* `spec` has "class_name" and "config". */
pd_layer *pd_read_layer(pd_keras *keras, const pd_item *spec);

/* A layer that its owner makes for itself, and the file does not describe. */
pd_layer *pd_new_layer(const pd_layer *owner, const pd_layer_type *type, const pd_item *config);

/* Whether a spec's "module" is one of Keras's or TensorFlow's own. */
bool pd_is_builtin_module(const char *module);

/* Variables are declared in the order in which Keras makes them, the trained ones first. */
void pd_declare(pd_layer *layer, const char *name);
void pd_declare_untrained(pd_layer *layer, const char *name);

/* Declares it unless the configuration turns `flag` off. */
void pd_declare_if(pd_layer *layer, const char *flag, const char *name);
void pd_declare_kernel_and_bias(pd_layer *layer);

void pd_add_part(pd_layer *layer, const char *path, pd_layer *part);

/* Adds each layer of a list, at a path below `folder` that is named after its class. */
void pd_add_parts(pd_layer *layer, const char *folder, const pd_item *specs);

/* These return NULL for what was not declared. */
pd_layer *pd_part_at(const pd_layer *layer, const char *path);
pd_value *pd_weights(const pd_layer *layer, const char *name);

#endif
