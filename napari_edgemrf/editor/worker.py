"""One background thread that keeps the result up with the newest state."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass

from ..errors import EdgeMRFError
from ..result import Result
from ..segmentation import Pipeline
from ..segmentation.pipeline import Explanation
from .state import State

KEPT_PIPELINES = 2
PAUSE_S, MOMENT_S = 0.15, 0.035


@dataclass(frozen=True)
class Update:
    """News from the solving thread. `result` is not `settled` while other slices catch up."""

    state: State | None = None
    result: Result | None = None
    settled: bool = False
    progress: tuple[int, int] | None = None
    error: Exception | None = None
    explanation: tuple[int, Explanation] | None = None


class _Outrun(Exception):
    """The request was cancelled, or a newer one needs other centres."""


class Worker:
    """Solves the visible slice first. At most one request runs, and only the newest waits."""

    def __init__(self, focus: int, tell: Callable[[Update], None]) -> None:
        self.focus, self._tell = focus, tell
        self.explaining = self.dragging = False
        self._woken = threading.Event()
        self._pipeline: Pipeline | None = None
        self._wanted: State | None = None
        self._cancelled = False
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._answered = threading.Event()
        self._answered.set()

    @property
    def busy(self) -> bool:
        """Whether a request is running or waiting."""
        return not self._idle.is_set()

    def request(self, state: State) -> None:
        """Ask for the result of `state`, in place of any request that is waiting."""
        with self._lock:
            self._wanted, self._cancelled = state, False
            self._woken.set()
            self._answered.clear()
            if self._idle.is_set():
                self._idle.clear()
                # Not a daemon: the last correction is autosaved even as the program exits.
                threading.Thread(target=self._work, name="edgemrf-worker").start()

    def cancel(self) -> None:
        """Stop at the next slice."""
        with self._lock:
            self._wanted, self._cancelled = None, True

    def wait(self, timeout: float | None = None) -> bool:
        """Block until there is nothing left to do."""
        return self._idle.wait(timeout)

    def wait_for_focus(self) -> None:
        """Give the visible slice a moment, so that a view paints the move and its effect at once.

        A paint in between would hold the interpreter, and so delay the solve by its own length.
        """
        self._answered.wait(MOMENT_S)

    def can_solve(self, state: State) -> bool:
        """Try a state. Only for the solving thread, while it tells of an error."""
        try:
            self._pipeline_for(state).run(state.theta, state.edits)
        except EdgeMRFError:
            return False
        return True

    def _work(self) -> None:
        while True:
            with self._lock:
                state, self._wanted = self._wanted, None
                self._woken.clear()
                if state is None:
                    self._idle.set()
                    self._answered.set()
                    return
            try:
                self._solve(state)
            except _Outrun:
                pass
            except Exception as error:
                self._tell(Update(state, error=error))

    def _solve(self, state: State) -> None:
        def progress(done: int, total: int) -> None:
            newer = self._wanted or state
            if self._cancelled or (newer.model, newer.edits.clicks) != (state.model, edits.clicks):
                raise _Outrun
            self._tell(Update(state, progress=(done, total)))

        def publish(settled: bool) -> None:
            self._tell(Update(state, pipeline.assemble(theta, edits), settled))
            if not self._wanted:
                self._answered.set()

        pipeline, theta, edits = self._pipeline_for(state), state.theta, state.edits
        pipeline.check(edits)
        if not pipeline.is_complete(edits):
            progress(0, 1)
            pipeline.run(theta, edits, progress)
        stale = sorted(pipeline.stale(theta, edits), key=lambda z: abs(z - self.focus))
        pipeline.update(stale[:1], theta, edits)
        if len(stale) > 1 or self._wanted or self.dragging:
            publish(settled=False)
        if self.dragging:
            # The next move is about to come, and the screen needs the cores more.
            self._woken.wait(PAUSE_S)
        for z in stale[1:]:
            if self._wanted or self._cancelled:
                return
            pipeline.update([z], theta, edits)
        if not self._wanted:
            publish(settled=True)
        if self.explaining and not self._wanted:
            z = self.focus
            self._tell(Update(state, explanation=(z, pipeline.explain(z, theta, edits))))

    def _pipeline_for(self, state: State) -> Pipeline:
        known = self._pipeline
        if not known or (known.model, known.study.spacing) != (state.model, state.study.spacing):
            self._pipeline = known = Pipeline(state.study, state.model)
        known.study = state.study
        _used(self)
        return known


_recent: list[weakref.ref[Worker]] = []


def _used(worker: Worker) -> None:
    """A notebook never lets go of an old cell's viewer, so only the latest keep their costs."""
    ours = weakref.ref(worker)
    _recent[:] = [ours, *(other for other in _recent if other != ours)]
    for other in _recent[KEPT_PIPELINES:]:
        if (idle := other()) and not idle.busy:
            idle._pipeline = None
    del _recent[4 * KEPT_PIPELINES :]
