/* Reads the YAML settings file. */
#ifndef PD_SETTINGS_FILE_H
#define PD_SETTINGS_FILE_H

#include "daemon/settings.h"

/* An error starts with the file and the line. */
bool pd_settings_read_file(pd_settings *settings, const char *path, pd_error *err);

#endif
