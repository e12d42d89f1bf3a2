"""The exceptions, and the pd_code that each stands for."""


class Error(Exception):
    """Any failure of predictd."""

    def __init_subclass__(cls, code: int | None = None) -> None:
        if code is not None:
            cls.__module__ = "predictd"
            _BY_CODE[code] = cls


Error.__module__ = "predictd"  # for tracebacks
_BY_CODE: dict[int, type[Error]] = {}


class InputError(Error, ValueError, code=1):
    """The inputs do not suit the model."""


class UnknownModelError(Error, LookupError, code=2):
    """No model has that name."""


class ModelError(Error, code=3):
    """The model cannot be served, or is no longer the one that the handle knew."""


class OverloadedError(Error, code=4):
    """A queue is full. Nothing was computed, so the call may be repeated."""


class TimedOutError(Error, TimeoutError, code=5):
    """The time limit passed."""


class UnavailableError(Error, ConnectionError, code=6):
    """The daemon is stopping, gone or unreachable, or the client is closed."""


class DeniedError(Error, PermissionError, code=7):
    """This user may not do that."""


class SettingError(Error, ValueError, code=10):
    """An address or option is wrong."""


class EpisodeError(Error, code=12):
    """The episode is lost, missing or out of step."""


def make_error(code: int, message: bytes) -> Error:
    # libpredictd cuts a long message by bytes, maybe within a character.
    return _BY_CODE.get(code, Error)(message.decode(errors="replace"))
