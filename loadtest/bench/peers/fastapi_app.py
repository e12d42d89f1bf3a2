"""FastAPI at its leanest: raw floats or JSON in and out, with no validation and no thread pool."""

import numpy as np
import orjson
import served
from fastapi import FastAPI, Request, Response

app = FastAPI(openapi_url=None)


@app.post("/predict")  # type: ignore[untyped-decorator]
async def predict(request: Request) -> Response:
    return Response(served.predict_bytes(await request.body()).tobytes())


@app.post("/infer")  # type: ignore[untyped-decorator]
async def infer(request: Request) -> Response:
    (x,) = orjson.loads(await request.body())["inputs"]
    y = served.predict(np.array(x["data"], np.float32).reshape(x["shape"]))
    return Response(orjson.dumps({"outputs": [{"data": y.ravel()}]}, option=orjson.OPT_SERIALIZE_NUMPY))
