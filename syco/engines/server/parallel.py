"""Running many requests at once."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def as_finished(tasks: Sequence[Callable[[], T]], width: int) -> Iterator[tuple[int, T]]:
    """Each task's place and result, in the caller's thread. The first error ends it, and no further task is begun.

    The threads are daemons, unlike a ThreadPoolExecutor's, so that Ctrl-C does not wait for a slow server.
    """
    waiting = deque(enumerate(tasks))
    finished: queue.SimpleQueue[tuple[int, T] | BaseException] = queue.SimpleQueue()

    def work() -> None:
        while True:
            try:
                place, task = waiting.popleft()
            except IndexError:
                return
            try:
                finished.put((place, task()))
            except BaseException as error:
                waiting.clear()
                finished.put(error)

    try:
        for _ in range(min(width, len(tasks))):
            threading.Thread(target=work, daemon=True).start()
        for _ in tasks:
            if isinstance(outcome := finished.get(), BaseException):
                raise outcome
            yield outcome
    finally:
        waiting.clear()
