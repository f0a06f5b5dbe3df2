"""Runs a function in a forked process, so that CPU-bound Python code can use a second core."""

import gc
import os
import pickle
import signal
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from multiprocessing import Pipe
from typing import Generic, TypeVar

ArgumentT = TypeVar("ArgumentT")
ResultT = TypeVar("ResultT")


class ForkedWorker(Generic[ArgumentT, ResultT]):
    """Calls `function`, which must not use the database. Alternate `submit` and `get_result`.

    The child exits when its pipe closes, so it outlives a killed parent by at most one call.
    """

    def __init__(self, function: Callable[[ArgumentT], ResultT]) -> None:
        self._function = function
        self._connection, self._child_connection = Pipe()
        self._exit_code: int | None = None
        # Not `multiprocessing.Process`, which refuses to start in a Celery worker's process.
        self.pid = os.fork()
        if not self.pid:
            try:
                self._serve_calls()
                os._exit(0)
            finally:
                os._exit(1)
        self._child_connection.close()

    def submit(self, argument: ArgumentT) -> None:
        with suppress(ConnectionError):  # `get_result` reports that the child has exited
            self._connection.send(argument)

    def get_result(self, *, is_last: bool = False) -> ResultT:
        """Return the result or raise the exception. `is_last` frees the child's memory first."""
        try:
            data = self._connection.recv_bytes()
        except (EOFError, OSError):
            self.close()
            raise RuntimeError(f"A subprocess exited with code {self._exit_code}.") from None
        if is_last:
            self.close()
        result, error = pickle.loads(data)
        if error:
            raise error
        return result

    def close(self) -> None:
        self._connection.close()
        if self._exit_code is None:
            os.kill(self.pid, signal.SIGKILL)
            self._exit_code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def _serve_calls(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.freeze()  # a collection would copy every page that is shared with the parent
        gc.set_threshold(50_000)
        self._connection.close()
        with suppress(EOFError, ConnectionError):
            while True:
                argument = self._child_connection.recv()
                try:
                    reply = self._function(argument), None
                except Exception as error:
                    self._child_connection.send((None, error))
                else:
                    self._child_connection.send(reply)


def map_in_subprocess(
    function: Callable[[ArgumentT], ResultT], arguments: Iterable[ArgumentT]
) -> Generator[tuple[ArgumentT, ResultT]]:
    """Yield each argument with its result. `arguments` is read one item ahead of the results."""
    with closing(ForkedWorker(function)) as worker:
        submitted: list[ArgumentT] = []
        for argument in arguments:
            finished = [(each, worker.get_result()) for each in submitted]
            worker.submit(argument)
            submitted = [argument]
            yield from finished
        yield from ((each, worker.get_result(is_last=True)) for each in submitted)
