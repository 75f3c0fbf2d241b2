"""Find batch sizes, and read, limit and fail a program's GPU memory. See docs/python.md."""

TYPE_CHECKING = False

# Every pytest run imports this package for its plugin, so each name is loaded on first use.
_HOMES = {
    "_blocks": ["Injection", "Limit", "inject", "limit"],
    "_errors": ["Error", "FindError", "NoDeviceError", "NotGuardedError", "NothingFitsError"],
    "_find": ["FindResult", "Risk", "Trial", "find"],
    "_usage": ["Usage", "is_guarded", "mark_step", "reset_peaks", "usage"],
}

__all__ = [
    "Error",
    "FindError",
    "FindResult",
    "Injection",
    "Limit",
    "NoDeviceError",
    "NotGuardedError",
    "NothingFitsError",
    "Risk",
    "Trial",
    "Usage",
    "find",
    "inject",
    "is_guarded",
    "limit",
    "mark_step",
    "reset_peaks",
    "usage",
]

if TYPE_CHECKING:
    from ._blocks import Injection, Limit, inject, limit
    from ._errors import Error, FindError, NoDeviceError, NotGuardedError, NothingFitsError
    from ._find import FindResult, Risk, Trial, find
    from ._usage import Usage, is_guarded, mark_step, reset_peaks, usage
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f".{home}", __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
