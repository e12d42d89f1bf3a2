"""Saves a framework's model to a file that the daemon reads. It imports no framework that the caller has not."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from predictd._errors import Error, ModelError


def export(model: Any, example: Any, stem: Path) -> Path:
    """Returns the file, which is `stem` with an extension."""
    try:
        # Keras comes first: on its torch back end, a model is a torch module too.
        if keras := _keras_of(model):
            return _save_keras(keras, model, example, stem.with_suffix(".keras"))
        if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
            return _save_torch(model, example, stem.with_suffix(".onnx"))
    except Error:
        raise
    except Exception as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]  # torch wraps the cause in pages of advice
        raise ModelError(f"cannot export the {type(model).__name__}: {reason}") from error
    raise ModelError(f"expected a model file, a Keras model or a torch module, not {type(model).__name__}")


def _keras_of(model: Any) -> ModuleType | None:
    """The package that made it, if it is a Keras model."""
    for kind in type(model).__mro__:
        package = kind.__module__.partition(".")[0]
        if kind.__name__ == "Model" and package in ("keras", "tf_keras"):
            return sys.modules[package]
    return None


def _save_keras(keras: ModuleType, model: Any, example: Any, path: Path) -> Path:
    if not model.built:
        raise ModelError("the Keras model has no weights yet; give it an Input, or call it once")
    is_subclassed = not type(model).__module__.startswith(f"{keras.__name__}.")
    (_trace_keras(keras, model, example) if is_subclassed else model).save(str(path))
    return path


def _trace_keras(keras: ModuleType, model: Any, example: Any) -> Any:
    """A file would name the subclass without holding its code, so this records the layers that call() applies."""

    def symbol(batch: Any) -> Any:
        array = np.asarray(batch)
        return keras.Input(array.shape[1:], dtype=None if array.dtype.kind == "f" else array.dtype.name)

    if example is None:
        shape = (model.get_build_config() or {}).get("input_shape")
        if not isinstance(shape, list | tuple) or not all(isinstance(size, int | None) for size in shape):
            raise _needs_example(model)
        inputs = keras.Input(shape[1:])
    elif isinstance(example, Mapping):
        inputs = {key: symbol(batch) for key, batch in example.items()}
    else:
        inputs = list(map(symbol, example)) if isinstance(example, tuple) else symbol(example)
    return keras.Model(inputs, model.call(inputs))


def _needs_example(model: Any) -> ModelError:
    return ModelError(f"cannot tell what the {type(model).__name__} takes; pass example=, a batch of its inputs")


def _save_torch(module: Any, example: Any, path: Path) -> Path:
    torch = sys.modules["torch"]
    arguments = _as_tensors(_guess_example(module) if example is None else example, module)
    names = list(arguments) if isinstance(arguments, dict) else None
    arguments = arguments if isinstance(arguments, tuple) else (arguments,)
    options = {"dynamic_shapes": _free_first_axes(arguments), "input_names": names}
    try:
        with _evaluating(module), warnings.catch_warnings(action="ignore"):
            _try_example(module, arguments)
            # The exporter takes a last dict for keyword arguments.
            torch.onnx.export(module, (*arguments, {}), path, dynamo=True, verbose=False, **options)
    except ImportError as error:
        raise ModelError(f"torch cannot export without {error.name}: pip install onnxscript") from error
    return path


def _try_example(module: Any, arguments: tuple[Any, ...]) -> None:
    try:
        with sys.modules["torch"].no_grad():
            module(*arguments)
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"pass example=, a batch of inputs that the {type(module).__name__} takes: {error}") from error


def _guess_example(module: Any) -> Any:
    torch = sys.modules["torch"]
    layers = (layer for layer in module.modules() if next(layer.parameters(recurse=False), None) is not None)
    first = next(layers, None)
    if not isinstance(first, torch.nn.Linear):
        raise _needs_example(module)
    return torch.zeros(2, first.in_features)


def _as_tensors(example: Any, module: Any) -> Any:
    """Puts the example on the module's device, and its floats in the module's precision."""
    torch = sys.modules["torch"]
    if isinstance(example, tuple):
        return tuple(_as_tensors(item, module) for item in example)
    if isinstance(example, Mapping):
        return {key: _as_tensors(item, module) for key, item in example.items()}
    tensor, like = torch.as_tensor(example), next(module.parameters(), torch.zeros(()))
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else tensor.dtype)


def _free_first_axes(arguments: Any) -> Any:
    if isinstance(arguments, tuple):
        return tuple(map(_free_first_axes, arguments))
    if isinstance(arguments, dict):
        return {key: _free_first_axes(item) for key, item in arguments.items()}
    return {0: sys.modules["torch"].export.Dim.AUTO} if arguments.ndim else None


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for layer, mode in modes:
            layer.training = mode
