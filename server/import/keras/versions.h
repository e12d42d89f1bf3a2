/* Where versions of Keras compute differently. A file gets the behaviour of the version that saved it. */
#ifndef PD_IMPORT_VERSIONS_H
#define PD_IMPORT_VERSIONS_H

#define PD_KERAS(major, minor) ((major)*100 + (minor))

/* Each is the first version in which its name holds. */
enum {
    PD_MERGES_UNITE_MASKS = PD_KERAS(3, 4),     /* before, a step had to be data in every input */
    PD_RESIZING_KEEPS_TYPE = PD_KERAS(3, 6),    /* before, it made floats of integers */
    PD_ATTENTION_CLEARS_MASKS = PD_KERAS(3, 8), /* MultiHeadAttention's inputs lose theirs, for later layers too */
    PD_RANDOM_CROP_RESTS = PD_KERAS(3, 8),      /* at inference */
    PD_SOFTMAX_ZEROES_MASKED = PD_KERAS(3, 10),
    PD_ATTENTION_ZEROES_MASKED = PD_KERAS(3, 16),
    PD_SPARSEMAX_IS_RIGHT = PD_KERAS(3, 16),
    PD_RECURRENCE_DROPS_MASKS = PD_KERAS(3, 16), /* and so does TimeDistributed */
    PD_TRAINING_IS_EXPLICIT = PD_KERAS(3, 16),   /* before, Keras 3 recorded a layer's default as if it were passed */
};

#endif
