/* Reads a model's file, and the files that it may name: those in its own folder. */
#ifndef PD_IMPORT_FOLDER_H
#define PD_IMPORT_FOLDER_H

#include "import/job.h"

#define PD_TO_THE_END SIZE_MAX

/* Reads a file or a pipe; stdin if `path` is NULL. */
pd_bytes pd_read_model(pd_job *job, const char *path);

/* Reads part of the file `name`, which is relative to the folder of `model_path`. */
pd_bytes pd_read_beside(pd_job *job, const char *model_path, const char *name, size_t offset, size_t size);

/* A file that is written while it is read is refused there and then. Call this once all have been read: of a model
 * in several files, one may also have been replaced meanwhile, and the parts would be those of two models. */
void pd_check_files_unchanged(pd_job *job);

#endif
