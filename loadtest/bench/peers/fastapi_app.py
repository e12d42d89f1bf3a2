"""FastAPI at its leanest: raw floats in and out, with no validation and no thread pool."""

import served
from fastapi import FastAPI, Request, Response

app = FastAPI(openapi_url=None)


@app.post("/predict")  # type: ignore[untyped-decorator]
async def predict(request: Request) -> Response:
    return Response(served.predict_bytes(await request.body()).tobytes())
