"""What a user would write in place of predictctl. Each command imports only what it needs.

peer_script.py predict MODEL INPUT text|json|OUT.npz
peer_script.py inspect MODEL
peer_script.py convert KERAS_FILE OUT.onnx
"""

import json
import sys
from typing import Any


def read(path: str) -> Any:
    import numpy as np

    if path.endswith(".npy"):
        return np.load(path)
    if path.endswith(".csv"):
        return np.loadtxt(path, np.float32, delimiter=",", ndmin=2)
    with open(path) as file:
        return np.array(json.load(file), np.float32)


def predict(model: str, source: str, output: str) -> None:
    import numpy as np
    from ort_session import open_session

    [result] = open_session(model, threads=0).run(None, {"x": read(source)})
    if output == "text":
        np.savetxt(sys.stdout, result, "%.9g")
    elif output == "json":
        print(json.dumps({"outputs": [{"data": result.tolist()}]}))
    else:
        np.savez(output, result)


def inspect(model: str) -> None:
    from ort_session import open_session

    session = open_session(model)
    print(*session.get_inputs(), *session.get_outputs(), sep="\n")


def convert(model: str, output: str) -> None:
    import keras
    import numpy as np

    network = keras.saving.load_model(model)
    network(np.zeros((1, *network.input_shape[1:]), np.float32))
    network.export(output, format="onnx")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
