#include "client/python/native/describe.h"

#include "common/tensor.h"

typedef PyObject *describer(const void *item);

static PyObject *describe_each(const void *items, size_t count, size_t item_size, describer *describe)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);

    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = describe((const char *)items + i * item_size);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

#define DESCRIBE_EACH(items, count, describe) describe_each(items, count, sizeof *(items), describe)

static PyObject *describe_dimension(const void *item)
{
    const int64_t *size = item;

    return *size == PD_FREE ? Py_NewRef(Py_None) : PyLong_FromLongLong(*size);
}

static PyObject *describe_port(const void *item)
{
    const pd_port *port = item;

    return Py_BuildValue("ssN", port->name, pd_dtype_name(port->dtype),
                         port->any_rank ? Py_NewRef(Py_None)
                                        : DESCRIBE_EACH(port->shape.dims, port->shape.rank, describe_dimension));
}

static PyObject *describe_model(const void *item)
{
    const pd_model_info *model = item;
    const pd_signature *ports = &model->signature;

    return Py_BuildValue("sNNKKKiN", model->name, DESCRIBE_EACH(ports->inputs, ports->input_count, describe_port),
                         DESCRIBE_EACH(ports->outputs, ports->output_count, describe_port), model->version, model->size,
                         model->graph, (int)model->head, PyBool_FromLong(model->is_stateful));
}

static PyObject *describe_worker(const void *item)
{
    const pd_worker_status *worker = item;

    return Py_BuildValue("NNKKKN", worker->cpu < 0 ? Py_NewRef(Py_None) : PyLong_FromLong(worker->cpu),
                         PyBool_FromLong(worker->arenas_locked), worker->arena_bytes, worker->connections,
                         worker->busy_ns, PyBool_FromLong(worker->serves_http));
}

static PyObject *describe_bucket(const void *item)
{
    const pd_bucket *bucket = item;

    return Py_BuildValue("KKK", bucket->low_ns, bucket->high_ns, bucket->count);
}

static PyObject *describe_totals(const void *item)
{
    const pd_model_status *model = item;

    return Py_BuildValue("sKKKKKKKNN", model->name, model->version, model->requests, model->errors, model->rows,
                         model->batches, model->compute_ns, model->queued,
                         DESCRIBE_EACH(model->queue_times.buckets, model->queue_times.count, describe_bucket),
                         DESCRIBE_EACH(model->compute_times.buckets, model->compute_times.count, describe_bucket));
}

PyObject *pd_describe_model(const pd_model_info *model)
{
    return describe_model(model);
}

PyObject *pd_describe_models(const pd_model_list *list)
{
    return DESCRIBE_EACH(list->models, list->count, describe_model);
}

PyObject *pd_describe_status(const pd_status *status)
{
    return Py_BuildValue("ssIKKKNN", status->version, status->kernels, status->pid, status->uptime_ms,
                         status->resident_bytes, status->episodes,
                         DESCRIBE_EACH(status->workers, status->worker_count, describe_worker),
                         DESCRIBE_EACH(status->models, status->model_count, describe_totals));
}
