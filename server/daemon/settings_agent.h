/* Reads the keys of a model's settings that are fields of the Agent message. */
#ifndef PD_SETTINGS_AGENT_H
#define PD_SETTINGS_AGENT_H

#include <predictd.pb-c.h>

#include "common/arena.h"
#include "daemon/yaml_file.h"

bool pd_is_agent_key(const char *name);

/* Makes *agent, in the arena, if it is NULL. Whether the values suit the model is checked when that is loaded. */
bool pd_read_agent_key(pd_yaml *in, const char *name, int value, Pd__Wire__Agent **agent, pd_arena *arena,
                       pd_error *err);

/* Whichever of `nearest` and the message's fields is most like what was typed. */
const char *pd_nearest_field(const ProtobufCMessageDescriptor *type, const char *typed, const char *nearest);

#endif
