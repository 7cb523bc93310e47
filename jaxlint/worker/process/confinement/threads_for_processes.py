"""No process can start, so pools and `multiprocessing` get threads in their place."""

from __future__ import annotations

import concurrent.futures
import copy
import functools
import os
import queue
import signal
import threading
from typing import Any

from ...patches import Function


class ProcessPoolExecutor(concurrent.futures.ThreadPoolExecutor):
    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: Any = None,
        initargs: Any = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        super().__init__(max_workers, "", initializer, initargs)


def install() -> None:
    vars(concurrent.futures)["ProcessPoolExecutor"] = ProcessPoolExecutor
    os.environ["JOBLIB_MULTIPROCESSING"] = "0"
    set_handler = signal.signal

    @functools.wraps(set_handler)
    def unless_in_a_thread(number: Any, handler: Any) -> Any:
        """A pool's initializer often sets one, which only the main thread may do."""
        is_main = threading.current_thread() is threading.main_thread()
        return set_handler(number, handler) if is_main else signal.getsignal(number)

    vars(signal)["signal"] = unless_in_a_thread


def for_multiprocessing(_pool: Function) -> Function:
    """Replace the package's parts, once it has been imported. Returns the new `Pool`."""
    import multiprocessing
    from multiprocessing import context, dummy, heap, pool

    def make_pool(
        processes: int | None = None,
        initializer: Any = None,
        initargs: Any = (),
        maxtasksperchild: int | None = None,
    ) -> pool.ThreadPool:
        return pool.ThreadPool(processes, initializer, initargs)

    locks = "Barrier BoundedSemaphore Condition Event Lock RLock Semaphore".split()
    parts = {name: getattr(threading, name) for name in locks}
    parts |= dict.fromkeys(("JoinableQueue", "Queue"), _Queue)
    parts |= {"Pipe": dummy.Pipe, "Pool": make_pool}
    managed = {**parts, "Array": dummy.Array, "Namespace": dummy.Namespace, "Value": dummy.Value}
    members = {name: staticmethod(part) for name, part in managed.items()}
    parts["Manager"] = type("Manager", (_Manager,), members)
    for name, part in parts.items():
        setattr(context.BaseContext, name, staticmethod(part))
        setattr(multiprocessing, name, part)
    for name in ("Process", "ForkProcess", "ForkServerProcess", "SpawnProcess"):
        getattr(context, name)._Popen = _Thread
    vars(heap)["Arena"]._dir_candidates = []  # Shared values then go in the scratch folder.
    return make_pool


class _Queue(queue.Queue[Any]):
    def close(self) -> None:
        pass

    join_thread = cancel_join_thread = close


class _Manager:
    dict, list = dict, list

    def __enter__(self) -> _Manager:
        return self

    def shutdown(self, *_exception: object) -> None:
        pass

    __exit__ = shutdown


class _Thread:
    """What a `Process` holds of the process that it started."""

    def __init__(self, process: Any) -> None:
        self.pid = os.getpid()
        self.returncode: Any = None
        self.sentinel, self._alive = os.pipe()
        # A copy, since the original forgets its target as soon as this returns.
        target = functools.partial(self._run, copy.copy(process))
        self._thread = threading.Thread(target=target, daemon=process.daemon)
        self._thread.start()

    def _run(self, process: Any) -> None:
        status: Any = 1
        try:
            process.run()
            status = 0
        except SystemExit as error:
            status = error.code or 0
        finally:
            self.returncode = status
            os.close(self._alive)

    def poll(self) -> Any:
        return self.returncode

    def wait(self, timeout: float | None = None) -> Any:
        if self.returncode is None:
            self._thread.join(timeout)
        return self.returncode

    def terminate(self) -> None:
        """A thread cannot be stopped, but nothing need wait for it."""
        if self.returncode is None:
            self.returncode = -signal.SIGTERM
        vars(self._thread)["_daemonic"] = True

    kill = close = terminate
