/* Finds the models that have been dropped into a folder. */
#ifndef PD_MODEL_FOLDER_H
#define PD_MODEL_FOLDER_H

#include "daemon/settings.h"

/* Adds each model file in `model_folder` under its own name, unless the settings already have that file, or another
 * for that name. Blocks. */
bool pd_model_folder_add(pd_settings *settings, pd_error *err);

#endif
