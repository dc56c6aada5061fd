"""What the checkpoint jobs need, checked before any job runs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokgraft.planning.plan import Plan


def checkpoint_jobs(plan: "Plan") -> dict[str, dict[str, Any]]:
    return {}
