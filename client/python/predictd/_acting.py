"""Samplers and episodes. The methods on a request's path are inherited from the extension."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

from predictd import _native
from predictd._agent import Head, HeadKind, pack_state
from predictd._errors import SettingError


class Sampler(_native.Sampler):
    """A stream of draws, made by Model.sampler(). Threads may share it, and it survives fork() and pickling."""

    __slots__ = ("_arguments",)
    _arguments: tuple[Any, ...]

    def __new__(
        cls, model: _native.Model, head: Head | HeadKind | None, deterministic: bool, seed: int | None, calls: int = 0
    ) -> Self:
        sampler = super().__new__(cls, model, head, deterministic, seed, calls)
        sampler._arguments = model, head, deterministic, seed
        return sampler

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, (*self._arguments, self._calls())

    def __repr__(self) -> str:
        return f"<predictd.Sampler of {self._arguments[0]!r}>"


class Episode(_native.Episode):
    """A recurrent model's state in the daemon, made by Model.episode().

    If the state is lost with its connection, or left behind by fork() or pickling, steps raise EpisodeError
    until reset() starts every row afresh.
    """

    __slots__ = ("_arguments",)
    _arguments: tuple[Any, ...]

    def __new__(
        cls,
        model: _native.Model,
        rows: int,
        state: Mapping[str, str] | None,
        sample: bool,
        head: Head | HeadKind | None,
        deterministic: bool,
        seed: int | None,
        is_copy: bool = False,
    ) -> Self:
        if not isinstance(rows, Integral) or not 0 < rows < 2**32:
            raise SettingError(f"rows must be a positive whole number, not {rows!r}")
        pairs = pack_state(state)
        episode = super().__new__(cls, model, rows, pairs, sample, head, deterministic, seed, is_copy)
        episode._arguments = model, rows, dict(pairs), sample, head, deterministic, seed
        return episode

    @property
    def steps(self) -> int:
        """How many steps have been answered. After Ctrl-C, it tells whether the last call got that far."""
        return self._progress()[1]

    @property
    def latest(self) -> Any:
        """The outputs of the last step that was answered, or None."""
        return self._progress()[2]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Episode, (*self._arguments, self._progress()[0])

    def __repr__(self) -> str:
        return f"<predictd.Episode of {self._arguments[0]!r}>"
