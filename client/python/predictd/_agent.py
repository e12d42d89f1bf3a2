"""What surrounds a network to make it a policy. native/agent.c reads the tuples that these are packed into."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from predictd._convert import to_array
from predictd._errors import InputError, SettingError

HeadKind = Literal["argmax", "epsilon_greedy", "categorical", "multi_discrete", "gaussian", "squashed_gaussian"]
HEAD_KINDS: tuple[HeadKind | None, ...] = (None, *get_args(HeadKind))  # in the order of pd_head_kind


@dataclass(frozen=True)
class Head:
    """Turns a model's outputs into an action. Where the defaults suit, its kind alone may stand for it.

    output: the name of the one that has the values, logits or means. The default is the first.
    sizes: for "multi_discrete", the number of logits in each group.
    log_std: for the Gaussians, the name of the output that has it, or its fixed values.
    """

    kind: HeadKind
    _: KW_ONLY
    output: str | None = None
    sizes: Sequence[int] = ()
    log_std: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.kind not in HEAD_KINDS[1:]:
            raise SettingError(f"a head is one of {', '.join(get_args(HeadKind))}; not {self.kind!r}")
        sizes = np.ravel(self.sizes)
        if sizes.size and not (sizes.dtype.kind in "iu" and 0 < sizes.min() <= sizes.max() < 2**32):
            raise SettingError(f"a head's sizes must be positive whole numbers, not {self.sizes!r}")
        if getattr(self.log_std, "requires_grad", False):
            raise SettingError("a fixed log_std would not follow training; make it an output, and give that one's name")
        object.__setattr__(self, "sizes", tuple(sizes.tolist()))
        if not isinstance(self.log_std, str | None):
            object.__setattr__(self, "log_std", tuple(_floats(self.log_std, "log_std").tolist()))


@dataclass(frozen=True, eq=False)
class Normalize:
    """Replaces an input x with (x - mean) / std, kept between -clip and clip. Arrays are read at each publish()."""

    mean: ArrayLike | None = None
    std: ArrayLike | None = None
    clip: float | None = None


@dataclass(frozen=True, eq=False)
class Bounds:
    """Clips the action. With `rescale`, -1..1 is first mapped onto low..high."""

    low: ArrayLike
    high: ArrayLike
    rescale: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Agent:
    """Part of a model's version. Publishing one replaces the whole of the one before.

    normalize: for the first input, or for several by name.
    state: for each input that is recurrent state, the output that feeds it. The model then needs an episode.
    """

    head: Head | HeadKind | None = None
    normalize: Normalize | Mapping[str, Normalize] | None = None
    action: Bounds | None = None
    state: Mapping[str, str] | None = None


def pack_agent(agent: Agent | None) -> tuple[Any, ...] | None:
    if agent is None:
        return None
    _expect(agent, Agent, "agent")
    normalize: Any = {} if agent.normalize is None else agent.normalize
    by_input = normalize.items() if isinstance(normalize, Mapping) else [(None, normalize)]
    normalizations = tuple(_pack_normalize(name, one) for name, one in by_input)
    return normalizations, pack_head(agent.head), _pack_bounds(agent.action), pack_state(agent.state)


def pack_head(head: Head | HeadKind | None) -> tuple[Any, ...]:
    if head is None:
        return 0, None, b"", None, b""
    if not isinstance(head, Head):
        head = Head(head)
    log_std = (head.log_std, b"") if isinstance(head.log_std, str) else (None, _pack_floats(head.log_std, "log_std"))
    return HEAD_KINDS.index(head.kind), head.output, np.array(head.sizes, np.uint32).tobytes(), *log_std


def pack_state(state: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    if state is None:
        return ()
    if not isinstance(state, Mapping) or not all(isinstance(name, str) for name in (*state, *state.values())):
        raise SettingError(f"state must map each input's name to an output's, as in {{'h': 'next_h'}}; not {state!r}")
    return tuple(state.items())


def _pack_normalize(name: str | None, normalize: Normalize) -> tuple[Any, ...]:
    _expect(normalize, Normalize, "normalize")
    if normalize.clip is not None and not normalize.clip > 0:
        raise SettingError(f"clip must be above 0, or None for no limit; not {normalize.clip}")
    clip = 0 if normalize.clip in (None, np.inf) else normalize.clip
    return name, _pack_floats(normalize.mean, "mean"), _pack_floats(normalize.std, "std"), clip


def _pack_bounds(bounds: Bounds | None) -> tuple[Any, ...]:
    if bounds is None:
        return b"", b"", False
    _expect(bounds, Bounds, "action")
    return _floats(bounds.low, "low").tobytes(), _floats(bounds.high, "high").tobytes(), bounds.rescale


def _expect(value: object, kind: type, name: str) -> None:
    if not isinstance(value, kind):
        raise SettingError(f"{name} must be a predictd.{kind.__name__}, not {type(value).__name__}")


def _pack_floats(values: object, name: str) -> bytes:
    return b"" if values is None else _floats(values, name).tobytes()


def _floats(values: object, name: str) -> np.ndarray[Any, np.dtype[np.float32]]:
    try:
        floats = to_array(values, name, "float32").astype(np.float32).ravel()
    except InputError as error:
        raise SettingError(f"{name} must be numbers: {error.__cause__}") from error
    if not floats.size:
        raise SettingError(f"{name} is empty")
    return floats
