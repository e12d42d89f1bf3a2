"""Exports a torch module so that its weights can be replaced afterwards.

It is the exporter's optimiser that folds, transposes and merges tensors, so the weights are hidden from it; the daemon
does that work after each update. Every weight is then an initializer under its own name.
"""

import copy
import dataclasses
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from predictd._errors import ModelError, SettingError
from predictd._export import Export, Hints, Weights, needs_example, without_probe

_PROBE_ROWS = 2
_RANDOM_OPERATORS = ("Bernoulli", "Multinomial", "Random")
_HALF_PRECISION = (torch.float16, torch.bfloat16)
_PLAIN = (int, float, str, bytes, np.generic, Enum)
_BOOKKEEPING = frozenset(vars(torch.nn.Module())) | {"_flat_weights", "_flat_weight_refs"}


def export(module: torch.nn.Module, given: Hints, earlier: Hints) -> Export:
    """The hints of an earlier export stand in for missing ones, if they fit."""
    with _evaluating(list(module.modules())), warnings.catch_warnings(action="ignore"):
        arguments, result = _run_example(module, given.example, earlier.example)
        inherits = given.outputs is None and len(earlier.outputs or ()) == len(_leaves(result))
        outputs = earlier.outputs if inherits else given.outputs
        program = _convert(module, arguments, _name_outputs(result, outputs))
        layout = _Layout(module, program, arguments)
        hints = Hints(arguments if isinstance(given.example, tuple) or len(arguments) > 1 else arguments[0], outputs)
        return Export(program.model_proto.SerializeToString(), layout.probe(), layout, hints)


def _convert(module: torch.nn.Module, arguments: tuple[Any, ...], outputs: list[str]) -> Any:
    is_one_dict = len(arguments) == 1 and isinstance(arguments[0], dict)
    try:
        return torch.onnx.export(
            module,
            (*arguments, {}),  # the exporter takes a last dict for keyword arguments
            dynamo=True,
            optimize=False,
            verbose=False,
            dynamic_shapes=_map_leaves(lambda tensor: _free_batch_axis(tensor, module), arguments),
            input_names=list(arguments[0]) if is_one_dict else None,
            output_names=outputs,
        )
    except ImportError as error:
        raise ModelError(f"torch cannot export without {error.name}: pip install onnxscript") from error


def _optimize_around(program: Any, names: Sequence[str]) -> list[str]:
    """Passes the initializers of these names off as inputs meanwhile. Returns those that are still used."""
    graph = program.model.graph
    hidden = [graph.initializers.pop(name) for name in names]
    contents = [value.const_value for value in hidden]
    for value in hidden:
        value.const_value = None
        graph.inputs.append(value)
    program.optimize()
    for value, content in zip(hidden, contents, strict=True):
        graph.inputs.remove(value)
        value.const_value = content
        if value.uses() or value.is_graph_output():
            graph.register_initializer(value)
    for node in graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which are many times the size of a small graph
    return [name for name in names if name in graph.initializers]


# ---- Inputs and outputs ----


def _map_leaves(function: Any, tree: Any) -> Any:
    if isinstance(tree, tuple):
        return tuple(_map_leaves(function, item) for item in tree)
    if isinstance(tree, Mapping):
        return {key: _map_leaves(function, item) for key, item in tree.items()}
    return function(tree)


def _leaves(tree: Any) -> list[torch.Tensor]:
    if isinstance(tree, torch.Tensor):
        return [tree]
    if isinstance(tree, tuple | list | Mapping):
        return [leaf for item in (tree.values() if isinstance(tree, Mapping) else tree) for leaf in _leaves(item)]
    return [] if tree is None else [tree]


def _run_example(module: torch.nn.Module, example: Any, earlier: Any) -> tuple[tuple[Any, ...], Any]:
    failure = needs_example(module)
    guesses = [guess for guess in (earlier, _guess_example(module)) if guess is not None]
    for candidate in guesses if example is None else [example]:
        arguments = _as_tensors(candidate if isinstance(candidate, tuple) else (candidate,), module)
        try:
            return arguments, module(*arguments)
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            failure = ModelError(f"pass example=, a batch of inputs that the {type(module).__name__} takes: {error}")
    raise failure


def _guess_example(module: torch.nn.Module) -> torch.Tensor | None:
    layers = (layer for layer in module.modules() if layer._parameters and not layer._modules)
    first = next(layers, None)
    return torch.zeros(2, first.in_features) if isinstance(first, torch.nn.Linear) else None


def _as_tensors(example: Any, module: torch.nn.Module) -> Any:
    """Copies the example to the module's device, with its floats in the module's precision."""
    like = next(module.parameters(), torch.zeros(()))

    def convert(value: Any) -> torch.Tensor:
        tensor = torch.as_tensor(value).detach()
        # The exporter would take one tensor that is passed twice, as for h and c, for a single input.
        return tensor.to(like.device, like.dtype if tensor.is_floating_point() else tensor.dtype, copy=True)

    return _map_leaves(convert, example)


def _free_batch_axis(tensor: torch.Tensor, module: torch.nn.Module) -> Any:
    """It is the first, except in the [layers, batch, hidden] state of torch's recurrent layers."""
    is_state = tensor.ndim == 3 and any(
        tensor.shape[0] == layer.num_layers * (1 + layer.bidirectional)
        and tensor.shape[2] in (layer.hidden_size, layer.proj_size)
        and tensor.shape[2] != layer.input_size
        for layer in module.modules()
        if isinstance(layer, torch.nn.RNNBase)
    )
    return {int(is_state): torch.export.Dim.AUTO} if tensor.ndim else None


def _name_outputs(result: Any, names: Sequence[str] | None) -> list[str]:
    count = len(_leaves(result))
    if names is None:
        own = list(result) if isinstance(result, Mapping) else list(getattr(result, "_fields", ()))
        return own if len(own) == count else [f"output{index}" for index in range(count)]
    if isinstance(names, str) or len(set(names)) != count or len(names) != count:
        raise SettingError(f"outputs= must list a different name for each of the module's {count}, not {names!r}")
    return list(names)


@contextmanager
def _evaluating(layers: Sequence[torch.nn.Module]) -> Iterator[None]:
    """`layers` starts with the module that holds the rest."""
    training = [vars(layer) for layer in layers if layer.training]
    overrides = any(type(layer).train is not torch.nn.Module.train for layer in layers)
    if training and overrides:
        layers[0].eval()
    else:  # eval() takes as long as a small network does
        for members in training:
            members["training"] = False
    try:
        with torch.no_grad():
            yield
    finally:
        if training and overrides:
            layers[0].train()
            for layer in layers:
                layer.training = False
        for members in training:
            members["training"] = True


# ---- New weights ----


class _Layout:
    def __init__(self, module: torch.nn.Module, program: Any, arguments: tuple[Any, ...]) -> None:
        """Optimises the program too."""
        graph = program.model.graph
        self._module = module
        self._twin: torch.nn.Module | None = None
        self._probe = _make_probe(module, graph, arguments)
        self._probe_arrays = tuple(map(_to_numpy, _leaves(self._probe)))
        self._structure, tensors, _ = _survey(module)
        is_random = any(node.op_type.startswith(_RANDOM_OPERATORS) for node in graph.all_nodes())
        is_coarse = any(tensor.dtype in _HALF_PRECISION for tensor in tensors.values())
        self._is_reproducible = not is_random and not is_coarse
        self._is_proven = self._is_reproducible and _is_accounted_for(graph.initializers, tensors)
        self._names = _optimize_around(program, [name for name in graph.initializers if name in tensors])

    def probe(self) -> Weights:
        """To go with the whole export."""
        _, tensors, layers = _survey(self._module)
        if not self._is_reproducible:
            return without_probe((name, _to_numpy(tensors[name])) for name in self._names)
        return Weights((), self._probe_arrays, self._run_probe(layers))

    def read(self, network: Any) -> Weights | None:
        if not self._is_proven or not isinstance(network, torch.nn.Module):
            return None
        structure, tensors, layers = _survey(network)
        if structure != self._structure:
            return None
        outputs = self._run_probe(layers)
        values = tuple((name, _to_numpy(tensors[name])) for name in self._names)
        return Weights(values, self._probe_arrays, outputs)

    def _run_probe(self, layers: Sequence[torch.nn.Module]) -> tuple[Any, ...]:
        with _evaluating(layers):
            outputs = layers[0](*_map_leaves(torch.clone, self._probe))  # forward() may change its inputs
        return tuple(map(_to_numpy, _leaves(outputs)))

    def restore(self, weights: Any) -> torch.nn.Module:
        if not isinstance(weights, Mapping):
            raise ModelError(f"the model came from a torch module, which takes no {type(weights).__name__} of weights")
        state = {name: torch.as_tensor(value) for name, value in weights.items()}
        twin = self._twin = copy.deepcopy(self._module) if self._twin is None else self._twin
        try:
            twin.load_state_dict(state)
        except RuntimeError as error:
            raise ModelError(f"the state_dict does not match: {' '.join(str(error).split()[5:])}") from error
        owners: dict[int, str] = {}
        for name, tensor in twin.state_dict(keep_vars=True).items():
            owner = owners.setdefault(id(tensor), name)
            if owner != name and not torch.equal(state[owner], state[name]):
                raise ModelError(f'"{owner}" and "{name}" are one tensor in the module, but differ in the state_dict')
        return twin


def _to_numpy(tensor: torch.Tensor) -> Any:
    if tensor.is_cpu and tensor.dtype is torch.float32:
        return tensor.data.numpy()  # quicker than force=True
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


def _survey(module: torch.nn.Module) -> tuple[list[Any], dict[str, torch.Tensor], list[torch.nn.Module]]:
    """All that is known to shape the module's graph; its parameters and buffers by name; and its layers."""
    structure: list[Any] = []
    tensors, layers = {}, []
    owners: dict[int, str] = {}
    for path, layer in module.named_modules(remove_duplicate=False):
        layers.append(layer)
        structure += path, type(layer), tuple(layer._forward_hooks), tuple(layer._forward_pre_hooks)
        structure += [(key, _freeze(value)) for key, value in vars(layer).items() if key not in _BOOKKEEPING]
        for key, tensor in (*layer._parameters.items(), *layer._buffers.items()):
            if tensor is not None:
                name = f"{path}.{key}" if path else key
                tensors[name] = tensor
                structure += name, tensor.shape, tensor.dtype, tensor.device, owners.setdefault(id(tensor), name)
    return structure, tensors, layers


def _freeze(value: object, holders: tuple[int, ...] = ()) -> object:
    """An attribute such as a temperature, which the exporter writes into the graph. The probe covers other kinds."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, torch.Tensor | np.ndarray):
        array = _to_numpy(value) if isinstance(value, torch.Tensor) else value
        return array.shape, array.tobytes()
    contents = _contents(value)
    if contents is None or id(value) in holders:
        return type(value)
    return [_freeze(item, (*holders, id(value))) for item in contents]


def _contents(value: object) -> Iterable[object] | None:
    """Of a mere holder of values. Other objects, such as optimisers, change at every step and shape no graph."""
    if isinstance(value, tuple | list | set | frozenset):
        return value
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, SimpleNamespace | Namespace):
        return vars(value).items()
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return None


def _is_accounted_for(initializers: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> bool:
    """Whether each initializer is the tensor of its name, or else a constant that is no copy of any."""
    contents = {name: _to_numpy(tensor).tobytes() for name, tensor in tensors.items()}
    exported = {id(tensors[name]) for name in initializers if name in tensors}
    left_out = {contents[name] for name, tensor in tensors.items() if id(tensor) not in exported}
    for name, initializer in initializers.items():
        content = initializer.const_value.tobytes()
        if content != contents[name] if name in tensors else content in left_out:
            return False
    return True


def _make_probe(module: torch.nn.Module, graph: Any, arguments: tuple[Any, ...]) -> Any:
    """A few rows of noise, since an example of zeros would hide the first layer's weights."""
    generator = torch.Generator().manual_seed(0)
    ports = iter(graph.inputs)

    def shorten(tensor: torch.Tensor) -> torch.Tensor:
        for axis, size in enumerate(next(ports).shape):
            if not isinstance(size, int):
                tensor = tensor.narrow(axis, 0, min(tensor.shape[axis], _PROBE_ROWS))
        return tensor.clone()

    def stir(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype == torch.uint8 and tensor.ndim > 2:
            return torch.randint(256, tensor.shape, generator=generator).to(tensor)
        return torch.randn(tensor.shape, generator=generator).to(tensor) if tensor.is_floating_point() else tensor

    short = _map_leaves(shorten, arguments)
    for probe in _map_leaves(stir, short), short:
        try:
            if all(output.isfinite().all() for output in _leaves(module(*_map_leaves(torch.clone, probe)))):
                return probe
        except (IndexError, RuntimeError, ValueError):
            continue
    return arguments
