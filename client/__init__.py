"""What people and agents touch: the Python API, the CLI, the MCP server and the browser."""

TYPE_CHECKING = False  # every command imports this, and `typing` takes as long as a search
if TYPE_CHECKING:
    from memspace.client.memory import Memory
    from memspace.node.service.request_sync import request_sync as request_sync
    from memspace.origin.answer import Answer, DeviceState, Excerpt, Hit, as_json
    from memspace.origin.errors import BadInput, MemspaceError, NotFound
    from memspace.origin.origin import Origin
    from memspace.origin.record import Part, Record, SessionSummary
    from memspace.origin.ref import Ref

__all__ = [
    "Answer",
    "BadInput",
    "DeviceState",
    "Excerpt",
    "Hit",
    "Memory",
    "MemspaceError",
    "NotFound",
    "Origin",
    "Part",
    "Record",
    "Ref",
    "SessionSummary",
    "as_json",
]

_VOCABULARY = ("errors", "ref", "record", "origin", "answer")


def __getattr__(name: str) -> object:
    """Each is imported on first use, so that `memspace --help` pays for none."""
    from importlib import import_module

    if name == "Memory":
        return import_module(f"{__name__}.memory").Memory
    if name == "request_sync":
        from memspace.node.service.request_sync import request_sync

        return request_sync
    if name in __all__:
        modules = (import_module(f"memspace.origin.{module}") for module in _VOCABULARY)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
