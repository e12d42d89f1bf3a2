#include "import/keras/layers/training.h"

static pd_value *skip_noise(pd_call *call)
{
    if (pd_as_number(pd_option(call, "rate|stddev"), 1) > 0)
        pd_expect_inference(call);
    return pd_input_as_is(call);
}

/* These default to training=True, and a Keras that records that default overrides it in predict(). */
pd_value *pd_skip_augmentation(pd_call *call)
{
    if (!pd_is_keras_3(call->keras) || call->keras->version >= PD_TRAINING_IS_EXPLICIT)
        pd_expect_inference(call);
    return pd_input(call);
}

const pd_layer_type pd_training_layers[] = {
    {"Dropout", skip_noise, NULL, PD_KEEPS_MASK},
    {"SpatialDropout1D", skip_noise, NULL, PD_KEEPS_MASK},
    {"SpatialDropout2D", skip_noise, NULL, PD_KEEPS_MASK},
    {"SpatialDropout3D", skip_noise, NULL, PD_KEEPS_MASK},
    {"AlphaDropout", skip_noise, NULL, PD_KEEPS_MASK},
    {"GaussianDropout", skip_noise, NULL, PD_KEEPS_MASK},
    {"GaussianNoise", skip_noise, NULL, PD_KEEPS_MASK},
    {"ActivityRegularization", pd_input_as_is, NULL, PD_KEEPS_MASK},
    {"AddLoss", pd_input_as_is},
    {"AddMetric", pd_input_as_is},
    {"AugMix", pd_skip_augmentation},
    {"CutMix", pd_skip_augmentation},
    {"Equalization", pd_skip_augmentation},
    {"MixUp", pd_skip_augmentation},
    {"RandAugment", pd_skip_augmentation},
    {"RandomBrightness", pd_skip_augmentation},
    {"RandomColorDegeneration", pd_skip_augmentation},
    {"RandomColorJitter", pd_skip_augmentation},
    {"RandomContrast", pd_skip_augmentation},
    {"RandomElasticTransform", pd_skip_augmentation},
    {"RandomErasing", pd_skip_augmentation},
    {"RandomFlip", pd_skip_augmentation},
    {"RandomGaussianBlur", pd_skip_augmentation},
    {"RandomGrayscale", pd_skip_augmentation},
    {"RandomHeight", pd_skip_augmentation},
    {"RandomHue", pd_skip_augmentation},
    {"RandomInvert", pd_skip_augmentation},
    {"RandomPerspective", pd_skip_augmentation},
    {"RandomPosterization", pd_skip_augmentation},
    {"RandomRotation", pd_skip_augmentation},
    {"RandomSaturation", pd_skip_augmentation},
    {"RandomSharpness", pd_skip_augmentation},
    {"RandomShear", pd_skip_augmentation},
    {"RandomTranslation", pd_skip_augmentation},
    {"RandomWidth", pd_skip_augmentation},
    {"RandomZoom", pd_skip_augmentation},
    {"Solarization", pd_skip_augmentation},
    {0},
};
