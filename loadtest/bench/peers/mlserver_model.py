"""A runtime for MLServer. Each row travels as one BYTES element, as MLServer turns FP32 tensors into Python lists."""

import served
from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput


class Model(MLModel):  # type: ignore[misc]
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        rows = [row.tobytes() for row in served.predict_bytes(b"".join(payload.inputs[0].data.root))]
        output = ResponseOutput(name="y", shape=[len(rows)], datatype="BYTES", data=rows)
        return InferenceResponse(model_name=self.name, outputs=[output])
