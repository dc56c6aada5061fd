"""From the mapping to a model that runs. `extend` does it for a model in memory."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokgraft.checkpoint.memory import extend

__all__ = ["extend"]


def __getattr__(name: str) -> Any:
    """The config imports this package, and must not wait for torch."""
    if name != "extend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tokgraft.checkpoint.memory import extend

    return extend
