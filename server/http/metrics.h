/* The daemon's counts, as Prometheus text. docs/monitoring.md lists them.
 *
 * Threads: any worker may render, with its own pd_api. It only reads what the others count. */
#ifndef PD_METRICS_H
#define PD_METRICS_H

#include "api/session.h"
#include "http/buffer.h"

#define PD_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

bool pd_metrics_render(const pd_api *api, pd_http_buffer *text, pd_error *err);

#endif
