/* The families' tables, and finding a row in them. */
#include "import/keras/keras.h"
#include "import/keras/layer.h"

enum { LINE_WIDTH = 120 };

extern const pd_layer_type pd_model_layers[], pd_core_layers[], pd_activation_layers[], pd_convolution_layers[],
    pd_pooling_layers[], pd_reshaping_layers[], pd_merging_layers[], pd_normalization_layers[], pd_recurrent_layers[],
    pd_cell_layers[], pd_wrapper_layers[], pd_attention_layers[], pd_preprocessing_layers[], pd_image_layers[],
    pd_training_layers[], pd_tensorflow_layers[], pd_activation_functions[], pd_elementwise_functions[],
    pd_reduction_functions[], pd_product_functions[], pd_arranging_functions[], pd_indexing_functions[],
    pd_creation_functions[], pd_pooling_functions[], pd_attention_functions[], pd_image_functions[];

typedef struct {
    const char *title;
    const pd_layer_type *rows;
} family;

static const family layers[] = {
    {"Models", pd_model_layers},
    {"Core layers", pd_core_layers},
    {"Activation layers", pd_activation_layers},
    {"Convolution", pd_convolution_layers},
    {"Pooling", pd_pooling_layers},
    {"Reshaping", pd_reshaping_layers},
    {"Merging", pd_merging_layers},
    {"Normalization", pd_normalization_layers},
    {"Recurrent layers", pd_recurrent_layers},
    {"Recurrent cells", pd_cell_layers},
    {"Wrappers", pd_wrapper_layers},
    {"Attention", pd_attention_layers},
    {"Preprocessing", pd_preprocessing_layers},
    {"Image layers", pd_image_layers},
    {"Layers that act in training only", pd_training_layers},
    {"TensorFlow functions as layers", pd_tensorflow_layers},
    {0},
};

static const family functions[] = {
    {"Activations", pd_activation_functions},
    {"Elementwise functions", pd_elementwise_functions},
    {"Reductions", pd_reduction_functions},
    {"Products", pd_product_functions},
    {"Arranging", pd_arranging_functions},
    {"Indexing", pd_indexing_functions},
    {"New tensors", pd_creation_functions},
    {"Pooling functions", pd_pooling_functions},
    {"Attention functions", pd_attention_functions},
    {"Image functions", pd_image_functions},
    {0},
};

static const pd_layer_type *find_row(const pd_layer_type *row, const char *name)
{
    while (row->names && !pd_is_among(name, row->names))
        row++;
    return row->names ? row : NULL;
}

static const pd_layer_type *find_in(const family *families, const char *name)
{
    const pd_layer_type *row = NULL;

    for (; families->title && !row; families++)
        row = find_row(families->rows, name);
    return row;
}

const pd_layer_type *pd_find_layer_type(const char *class_name)
{
    return find_in(layers, class_name);
}

const pd_layer_type *pd_find_function(const char *name)
{
    return find_in(functions, name);
}

const pd_layer_type *pd_find_activation(const char *name)
{
    return find_row(pd_activation_functions, name);
}

static void list_families(FILE *out, const family *families)
{
    for (; families->title; families++) {
        int column = fprintf(out, "- **%s:**", families->title);

        for (const pd_layer_type *row = families->rows; row->names; row++) {
            const int length = (int)strcspn(row->names, "|");

            if (column + length + (int)strlen(" ``,") > LINE_WIDTH)
                column = fprintf(out, "\n ") - 1;
            column += fprintf(out, " `%.*s`%s", length, row->names, row[1].names ? "," : "\n");
        }
    }
}

void pd_keras_list(FILE *out)
{
    list_families(out, layers);
    list_families(out, functions);
}
