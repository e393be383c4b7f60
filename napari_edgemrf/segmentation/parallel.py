"""Slices side by side, on dask's threads."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

Progress = Callable[[int, int], None]
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Steps:
    """Runs jobs in parallel and counts them towards one total.

    `dask.config.set(num_workers=n)` sets the number of threads.
    """

    def __init__(self, total: int = 0, progress: Progress | None = None) -> None:
        self.total, self._progress = total, progress
        self._done = 0
        self._lock = threading.Lock()

    def advance(self) -> None:
        """Count one step."""
        with self._lock:
            self._done += 1
            if self._progress:
                self._progress(self._done, max(self.total, self._done))

    def map(self, job: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """`job` of each item. They start, and are given, in order."""
        from dask.threaded import get

        def counted(item: Item) -> Answer:
            answer = job(item)
            self.advance()
            return answer

        # dask starts the highest name first.
        jobs = {f"slice-{9999 - i}": (partial(counted, item),) for i, item in enumerate(items)}
        if len(jobs) <= 1:
            return [only() for (only,) in jobs.values()]
        return list(get(jobs, list(jobs)))
