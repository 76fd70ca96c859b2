"""Spreads work over joblib's workers, and so over a cluster if one is configured."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed

from ballpass_models.examples import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_BATCHES = 16


def in_batches(
    work: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    progress: Progress,
    stage: str,
    *,
    workers: bool,
) -> list[Result]:
    """What `work` gives for all the items, in order. Workers take about a second to start."""
    size = -(-len(items) // MAX_BATCHES) or 1
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    parallel = Parallel(-1 if workers else 1, return_as="generator", max_nbytes="32K")
    results = []
    for done, batch in enumerate(parallel(map(delayed(work), batches)), 1):
        results += batch
        progress(stage, done, len(batches))
    return results
