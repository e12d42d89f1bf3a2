"""Makes arrays of the inputs that the extension does not read itself, such as tensors and rare types."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predictd._errors import InputError

_PROTOCOL_TYPES = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefd")


def to_array(value: Any, name: str, expected: str) -> NDArray[Any]:
    """Returns an array whose type the protocol has. `name` and `expected` describe the model's input."""
    try:
        array = _read(value)
        return array if array.dtype.type in _PROTOCOL_TYPES else _recast(array, np.dtype(expected))
    except (ArithmeticError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f'input "{name}" expects an array of numbers for {expected}: {error}') from error


def _read(value: Any) -> NDArray[Any]:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        try:
            array: NDArray[Any] = value.numpy(force=True)
        except TypeError:  # bfloat16 and the like, which float32 holds exactly
            array = value.float().numpy(force=True)
        return array
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
        return np.asarray([_read(item) for item in value])
    return np.asarray(value)


def _recast(array: NDArray[Any], expected: np.dtype[Any]) -> NDArray[Any]:
    if array.dtype.type is np.longdouble:
        with np.errstate(over="raise", invalid="raise", under="ignore"):
            narrowed = array.astype(expected)
        if expected.kind != "f" and not np.array_equal(narrowed, array):
            raise ValueError(f"{expected} cannot hold the value {array[narrowed != array][0]}")
        return narrowed
    if np.can_cast(array.dtype, np.float32):  # bfloat16 and the like
        return array.astype(np.float32)
    if array.dtype == object:
        for item in array.flat:
            if np.asarray(item).dtype.type not in _PROTOCOL_TYPES:
                raise TypeError(f"it holds {item!r:.60}")
        return np.array(array.tolist())
    raise TypeError(f"its type is {array.dtype.name}")
