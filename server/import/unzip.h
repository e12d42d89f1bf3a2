/* Reads the members of a zip archive in memory. */
#ifndef PD_IMPORT_UNZIP_H
#define PD_IMPORT_UNZIP_H

#include "import/job.h"

typedef struct zip pd_zip;

/* The job closes it. */
pd_zip *pd_zip_open(pd_job *job, pd_bytes file);

/* Members are found by their last name, in whichever folder they are. */
bool pd_zip_has(pd_zip *zip, const char *name);
pd_bytes pd_zip_read(pd_job *job, pd_zip *zip, const char *name);

#endif
