import multiprocessing
import os
from contextlib import closing

import psutil
import pytest

from mtifl_eval.core.errors import UserError
from mtifl_eval.core.subprocesses import ForkedWorker, map_in_subprocess


def test_results_keep_their_order_and_exceed_the_pipe_buffer():
    arguments = [letter * 1_000_000 for letter in "abc"]

    results = list(map_in_subprocess(lambda text: (text.upper(), os.getpid()), arguments))

    assert [(argument, result[0]) for argument, result in results] == [
        (text, text.upper()) for text in arguments
    ]
    assert os.getpid() not in {result[1] for _, result in results}
    assert not psutil.pid_exists(results[0][1][1])


def list_absolute_values(values):
    return list(map_in_subprocess(abs, values))


def test_a_daemonic_process_such_as_a_celery_worker_can_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(list_absolute_values, [[-1, -2]]) == [(-1, 1), (-2, 2)]


def test_an_exception_keeps_its_type_and_code():
    def refuse_argument(argument):
        raise UserError(f"{argument} is refused.", code="refused")

    with pytest.raises(UserError, match="1 is refused") as raised:
        list(map_in_subprocess(refuse_argument, [1, 2]))

    assert raised.value.code == "refused"


def test_a_child_that_dies_is_an_error():
    with pytest.raises(RuntimeError, match="A subprocess exited"):
        list(map_in_subprocess(os._exit, [3, 3]))


def test_the_child_exits_when_its_pipe_closes():
    with closing(ForkedWorker(abs)) as worker:
        worker._connection.close()
        status = os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)

        assert (status.si_code, status.si_status) == (os.CLD_EXITED, 0)
