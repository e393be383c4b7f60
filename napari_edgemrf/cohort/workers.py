"""Where a cohort's studies run. Whatever kills a worker fails only the study that it had."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any

from ..errors import EdgeMRFError

DIED = "Its worker died. It may have run out of memory, or met a file that aborts a decoder."

Outcomes = Iterator[tuple[int, Callable[[], Any]]]
"""As each task ends, its place and a function that gives its answer or raises its error."""
Workers = Callable[[Sequence[Callable[[], Any]]], Outcomes]


def in_this_process(tasks: Sequence[Callable[[], Any]]) -> Outcomes:
    """No workers at all."""
    yield from enumerate(tasks)


@contextmanager
def on_cores(count: int | None) -> Iterator[Workers]:
    """Processes that start when needed. Each is a pool of its own, as a death breaks a pool."""
    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    import loky

    count = count or loky.cpu_count()
    idle: SimpleQueue[Any] = SimpleQueue()
    pools = []

    def run(task: Callable[[], Any]) -> Any:
        pool = idle.get()
        try:
            if pool is None:
                pool = loky.ProcessPoolExecutor(1, timeout=10, env={"OPENBLAS_NUM_THREADS": "1"})
                pools.append(pool)
            return pool.submit(partial(_alone, task) if count > 1 else task).result()
        except loky.BrokenProcessPool:
            pool = None
            raise EdgeMRFError(DIED) from None
        finally:
            idle.put(pool)

    def each(tasks: Sequence[Callable[[], Any]]) -> Outcomes:
        futures = {threads.submit(run, task): place for place, task in enumerate(tasks)}
        yield from ((futures[future], future.result) for future in as_completed(futures))

    for _ in range(count):
        idle.put(None)
    threads = ThreadPoolExecutor(count)
    try:
        yield each
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


@contextmanager
def on_cluster(scheduler: str) -> Iterator[Workers]:
    """The workers of a dask.distributed scheduler."""
    try:
        import distributed
    except ImportError:
        raise EdgeMRFError("--scheduler needs the cluster extra of napari-edgemrf.") from None
    try:
        client: Any = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdgeMRFError(f"No dask scheduler answers at {scheduler}: {error}") from error

    def singly(task: Callable[[], Any]) -> Any:
        try:
            return client.submit(_alone, task, pure=False).result()
        except distributed.KilledWorker:
            raise EdgeMRFError(DIED) from None

    def each(tasks: Sequence[Callable[[], Any]]) -> Outcomes:
        futures = {client.submit(_alone, task, pure=False): at for at, task in enumerate(tasks)}
        suspects = []
        for future in distributed.as_completed(list(futures), loop=client.loop):
            # The scheduler blames every task that a dead worker had been given.
            if isinstance(future.exception(), distributed.KilledWorker):
                suspects.append(futures.pop(future))
            else:
                yield futures.pop(future), future.result
            # Or the loss of its worker would have the study computed again.
            future.release()
        yield from ((place, partial(singly, tasks[place])) for place in suspects)

    with client:
        yield each


def _alone(task: Callable[[], Any]) -> Any:
    """The cores are shared out between studies, so each keeps to one thread."""
    import dask

    dask.config.set(num_workers=1)
    return task()
