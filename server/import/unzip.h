/* Reads the members of a zip archive in memory. */
#ifndef PD_IMPORT_UNZIP_H
#define PD_IMPORT_UNZIP_H

#include "import/job.h"

typedef struct pd_zip pd_zip;

/* The job closes it. */
pd_zip *pd_zip_open(pd_job *job, pd_bytes file);

/* The folder, such as "" or "model/", that has a member of this name, or NULL. The
 * outermost counts; `*is_alone` says whether no other folder as far out has one too. */
const char *pd_zip_find(pd_zip *zip, const char *name, bool *is_alone);

/* The result ends in a NUL that its size does not count. Refuses to unpack more, in all, than the job's limit. */
pd_bytes pd_zip_read(pd_zip *zip, const char *folder, const char *name);

#endif
