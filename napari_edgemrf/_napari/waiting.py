"""Slow work for a caller on the UI thread that must have the answer before it returns."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Answer = TypeVar("Answer")


def painting_meanwhile(job: Callable[[], Answer]) -> Answer:
    """Run `job` on another thread. Any window goes on painting, and takes its clicks afterwards."""
    qt = sys.modules.get("qtpy.QtCore")
    if not (qt and qt.QCoreApplication.instance()):
        return job()
    with ThreadPoolExecutor(1, "edgemrf-reader") as thread:
        running = thread.submit(job)
        while wait([running], 0.01).not_done:
            qt.QCoreApplication.processEvents(
                qt.QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents
            )
    return running.result()
