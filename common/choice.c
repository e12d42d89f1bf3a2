#include "common/choice.h"

#include <strings.h>

int pd_choose(const char *word, const char *const names[], pd_error *err)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(word, names[i]) == 0)
            return i;
    pd_error_set(err, PD_BAD_SETTING, "expected %s", names[0]);
    for (int i = 1; names[i]; i++)
        pd_error_append(err, "%s %s", names[i + 1] ? "," : " or", names[i]);
    return -1;
}
