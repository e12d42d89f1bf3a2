/* Says what a file is that people take for a model, and what to do about it. */
#ifndef PD_IMPORT_FOREIGN_H
#define PD_IMPORT_FOREIGN_H

#include "import/unzip.h"

#define PD_FORMATS "predictd reads ONNX, .keras and Keras .h5 files"

/* These return if it is nothing that they know. */

/* Ask only of what is not ONNX, which has no signature and may resemble any other. The file ends in a NUL. */
void pd_refuse_foreign_file(pd_job *job, pd_bytes file);

void pd_refuse_foreign_archive(pd_job *job, pd_zip *zip);

#endif
