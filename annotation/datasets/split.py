"""The split by task."""

from hashlib import sha256

SPLITS = ("train", "validation")


def stable_fraction(*parts: object) -> float:
    """A number in [0, 1) that looks random and depends on nothing but `parts`."""
    digest = sha256("\0".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def split_of(task: str, validation_share: float) -> str:
    """Attempts at a task share its answer, so they stay together, whatever is added later."""
    return "validation" if stable_fraction("split", task) < validation_share else "train"


def split_rule(validation_share: float) -> str:
    return (
        f"A hash of the task key puts about {100 * validation_share:g}% of the tasks in "
        "validation. All attempts at a task stay together, and no task moves when runs or labels "
        "are added."
    )
