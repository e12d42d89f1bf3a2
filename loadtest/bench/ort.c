#include "loadtest/bench/ort.h"

#include <dlfcn.h>
#include <math.h>
#include <onnxruntime_c_api.h>
#include <stdlib.h>
#include <string.h>

struct bench_ort {
    OrtSession *session;
    const bench_samples *samples;
    size_t output_count;
    const char *input_names[PD_MAX_PORTS], *output_names[PD_MAX_PORTS];
    float magnitudes[PD_MAX_PORTS];
    OrtValue *outputs[PD_MAX_PORTS]; /* made by the first call and reused by the others */
    OrtValue *inputs[];              /* as samples->tensors */
};

static const OrtApiBase *library;
static const OrtApi *api;
static OrtEnv *environment;
static OrtMemoryInfo *cpu_memory;

static bool succeeded(OrtStatus *status, pd_error *err)
{
    if (!status)
        return true;
    pd_error_set(err, PD_BAD_MODEL, "ONNX Runtime: %s", api->GetErrorMessage(status));
    api->ReleaseStatus(status);
    return false;
}

/* Opened by its path, because the Python wheel has no file under the name that a linker would record. */
bool bench_ort_start(pd_error *err)
{
    void *handle = dlopen(ORT_LIBRARY, RTLD_NOW);
    const OrtApiBase *(*entry)(void) = handle ? dlsym(handle, "OrtGetApiBase") : NULL;

    if (!entry)
        return pd_fail(err, PD_SYSTEM, "cannot load ONNX Runtime: %s", dlerror());
    library = entry();
    api = library->GetApi(ORT_API_VERSION);
    if (!api)
        return pd_fail(err, PD_SYSTEM, "ONNX Runtime %s is older than its header", bench_ort_version());
    return succeeded(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment), err) &&
           succeeded(api->DisableTelemetryEvents(environment), err) &&
           succeeded(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu_memory), err);
}

const char *bench_ort_version(void)
{
    return library->GetVersionString();
}

static bool create_session(bench_ort *session, const char *path, pd_error *err)
{
    OrtSessionOptions *options = NULL;
    const bool ok = succeeded(api->CreateSessionOptions(&options), err) &&
                    succeeded(api->SetIntraOpNumThreads(options, 1), err) &&
                    succeeded(api->SetInterOpNumThreads(options, 1), err) &&
                    succeeded(api->SetSessionExecutionMode(options, ORT_SEQUENTIAL), err) &&
                    succeeded(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL), err) &&
                    succeeded(api->CreateSession(environment, path, options, &session->session), err);

    api->ReleaseSessionOptions(options);
    return ok;
}

static bool wrap_inputs(bench_ort *session, pd_error *err)
{
    for (size_t i = 0; i < session->samples->count * session->samples->input_count; i++) {
        const pd_tensor *tensor = &session->samples->tensors[i];
        const size_t size = pd_tensor_bytes(tensor);

        if (!succeeded(api->CreateTensorWithDataAsOrtValue(cpu_memory, (void *)tensor->data, size, tensor->shape.dims,
                                                           tensor->shape.rank, (ONNXTensorElementDataType)tensor->dtype,
                                                           &session->inputs[i]),
                       err))
            return false;
    }
    return true;
}

static bool read_output(const bench_ort *session, size_t output, pd_tensor *tensor, pd_error *err)
{
    OrtTensorTypeAndShapeInfo *info = NULL;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    void *data = NULL;
    const bool ok = succeeded(api->GetTensorTypeAndShape(session->outputs[output], &info), err) &&
                    succeeded(api->GetTensorElementType(info, &type), err) &&
                    succeeded(api->GetDimensionsCount(info, &tensor->shape.rank), err) &&
                    succeeded(api->GetDimensions(info, tensor->shape.dims, PD_MAX_RANK), err) &&
                    succeeded(api->GetTensorMutableData(session->outputs[output], &data), err);

    api->ReleaseTensorTypeAndShapeInfo(info);
    tensor->dtype = (pd_dtype)type;
    tensor->data = data;
    return ok;
}

static bool find_magnitudes(bench_ort *session, pd_error *err)
{
    for (size_t number = 0; number < session->samples->count; number++) {
        if (!bench_ort_call(session, number, err))
            return false;
        for (size_t output = 0; output < session->output_count; output++) {
            pd_tensor y;

            if (!read_output(session, output, &y, err))
                return false;
            for (size_t i = 0; y.dtype == PD_FLOAT32 && i < pd_shape_count(&y.shape); i++)
                session->magnitudes[output] = fmaxf(session->magnitudes[output], fabsf(((const float *)y.data)[i]));
        }
    }
    return true;
}

bench_ort *bench_ort_open(const char *path, const pd_signature *signature, const bench_samples *samples, pd_error *err)
{
    bench_ort *session = calloc(1, sizeof *session + samples->count * samples->input_count * sizeof(OrtValue *));

    if (!session) {
        (void)pd_fail_memory(err);
        return NULL;
    }
    session->samples = samples;
    session->output_count = signature->output_count;
    for (size_t i = 0; i < signature->input_count; i++)
        session->input_names[i] = signature->inputs[i].name;
    for (size_t i = 0; i < signature->output_count; i++)
        session->output_names[i] = signature->outputs[i].name;
    if (create_session(session, path, err) && wrap_inputs(session, err) && find_magnitudes(session, err))
        return session;
    bench_ort_close(session);
    return NULL;
}

bool bench_ort_call(void *session, size_t number, pd_error *err)
{
    bench_ort *ort = session;
    const size_t count = ort->samples->input_count;
    OrtValue **inputs = ort->inputs + bench_sample_of_call(ort->samples, number) * count;

    return succeeded(api->Run(ort->session, NULL, ort->input_names, (const OrtValue **)inputs, count, ort->output_names,
                              ort->output_count, ort->outputs),
                     err);
}

bool bench_ort_check(const bench_ort *session, size_t output, const void *answer, size_t size, pd_error *err)
{
    const char *name = session->output_names[output];
    pd_tensor wanted;

    if (!read_output(session, output, &wanted, err))
        return false;
    if (size != pd_tensor_bytes(&wanted) || (wanted.dtype != PD_FLOAT32 && memcmp(answer, wanted.data, size) != 0))
        return pd_fail(err, PD_BAD_MODEL, "output \"%s\" differs from ONNX Runtime's", name);

    const float *ours = answer, *theirs = wanted.data;

    for (size_t i = 0; wanted.dtype == PD_FLOAT32 && i < size / sizeof(float); i++)
        if (ours[i] != theirs[i] && !(fabsf(ours[i] - theirs[i]) <= 2e-4f * session->magnitudes[output]))
            return pd_fail(err, PD_BAD_MODEL, "element %zu of \"%s\" is %g, expected %g", i, name, ours[i], theirs[i]);
    return true;
}

void bench_ort_close(bench_ort *session)
{
    if (!session)
        return;
    for (size_t i = 0; i < session->samples->count * session->samples->input_count; i++)
        api->ReleaseValue(session->inputs[i]);
    for (size_t i = 0; i < session->output_count; i++)
        api->ReleaseValue(session->outputs[i]);
    api->ReleaseSession(session->session);
    free(session);
}
