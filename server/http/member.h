/* Takes typed values from a JSON object, with errors that name the member.
 *
 * A member that is absent or null leaves the result as it was. Strings are copied into the arena. */
#ifndef PD_HTTP_MEMBER_H
#define PD_HTTP_MEMBER_H

#include <json.h>

#include "common/arena.h"

/* `object` may be NULL. */
bool pd_member(json_object *object, const char *key, json_type type, json_object **value, pd_error *err);
bool pd_member_flag(json_object *object, const char *key, bool *flag, pd_error *err);
bool pd_member_natural(json_object *object, const char *key, uint64_t *number, pd_error *err);
bool pd_member_string(json_object *object, const char *key, pd_arena *arena, char **text, pd_error *err);

/* A list of up to `most` numbers or booleans, as elements of `dtype`. */
bool pd_member_list(json_object *object, const char *key, pd_dtype dtype, size_t most, pd_arena *arena, void **elements,
                    size_t *count, pd_error *err);

bool pd_member_is_given(json_object *object, const char *key);

#endif
