"""Crashes, hangs and interrupts stay in the worker, and no worker outlives its parent."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import Cancelled, Job, explore, set_num_threads, targets
from explorer.pipeline import Pipeline, Step
from explorer.running import compiling, worker
from tests.explorations import explored


@triton.jit
def spin(flag):
    while tl.load(flag, volatile=True) == 0:
        pass


def endless():
    ex = explore(spin, expect={})[(1,)](np.zeros(1, np.int32))
    assert ex.error is None
    return ex


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_pass_that_crashes_is_a_failed_step():
    pipeline = Pipeline.of([Step("upper", "a", str.upper), Step("explode", "b", eval)])
    pipeline = pipeline.edited(
        "upper", "print('last words', file=__import__('sys').stderr, flush=True), __import__('os').abort()"
    )
    error = compiling.compile_text(pipeline, pipeline, "text").error
    assert error.step == "explode#1"
    assert "crashed (Aborted)" in error.message
    assert "last words" in error.message
    assert worker.ask(abs, -1) == 1


def test_a_pass_that_hangs_times_out(monkeypatch):
    worker.ask(abs, 0)
    monkeypatch.setattr(worker, "PATIENCE", 0.2)
    assert "timed out" in compiling.execute(eval, "__import__('time').sleep(60)").error


def test_an_endless_loop_times_out_and_the_next_run_works():
    result = endless().run(timeout=0.3)
    assert result.verdict == "error"
    assert "timed out after 0.3 s" in result.message
    assert explored().run().ok


def test_an_interrupt_stops_a_run_and_its_worker():
    ex, pid = endless(), worker.ask(os.getpid)
    timer = threading.Timer(0.3, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            ex.run(timeout=60)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not is_running(pid)


def test_a_job_is_cancelled_from_another_thread():
    ex, job = endless(), Job()
    threading.Timer(0.2, job.cancel).start()
    with pytest.raises(Cancelled), job:
        ex.run(timeout=60)


def test_a_cancelled_compile_can_be_taken_up_again():
    ex, heard = explored(block=8), []
    with pytest.raises(Cancelled), Job(heard.append) as job:
        ex.compile(lambda step: step.name == "cse" and job.cancel())
    assert (heard[-1].label, heard[-1].total) == ("Compiling: cse", len(ex.pipeline.steps))
    assert ex.run().ok


def test_a_worker_outlives_the_thread_that_asked_for_it():
    pool = worker.WorkerPool()
    with ThreadPoolExecutor(1) as thread:
        pid = thread.submit(lambda: pool.call(os.getpid).result()).result()
    assert pool.call(os.getpid).result() == pid
    pool.close()
    assert not is_running(pid)


def test_threads_run_at_once():
    with ThreadPoolExecutor(2) as threads:
        assert all(threads.map(lambda block: explored(block=block).run().ok, [16, 32, 64, 128]))


def test_a_worker_killed_while_idle_is_replaced():
    pid = worker.ask(os.getpid)
    os.kill(pid, signal.SIGKILL)
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        time.sleep(0.01)
    assert worker.ask(os.getpid) != pid


def test_launches_obey_the_number_of_threads_set_here():
    set_num_threads(7)
    try:
        assert worker.ask(getattr, targets.find("cpu").as_configured(explored().program), "threads") == 7
        assert explored().run().ok
    finally:
        set_num_threads(None)


def test_a_flood_of_output_is_cut():
    printed = worker.compilers.call(print, "x" * (3 * worker.OUTPUT_LIMIT)).printed
    assert printed.endswith("[cut after 1 MiB]\n")
    assert len(printed) < worker.OUTPUT_LIMIT + 100


def hold_the_interpreter_lock(marker):
    Path(marker).write_text(str(os.getpid()))
    ctypes.PyDLL(None).sleep(60)


PARENT = """
import sys
from explorer.running.worker import ask
from tests.running.test_worker import hold_the_interpreter_lock
ask(hold_the_interpreter_lock, sys.argv[1])
"""


def test_a_busy_worker_goes_when_its_parent_is_killed(tmp_path):
    marker = tmp_path / "pid"
    with subprocess.Popen([sys.executable, "-c", PARENT, marker]) as parent:
        while parent.poll() is None and not (marker.exists() and marker.read_text()):
            time.sleep(0.05)
        parent.kill()
    pid, deadline = int(marker.read_text()), time.monotonic() + 20
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(pid)


LATE = """
import threading
from explorer.running.worker import ask, compilers

def late():
    threading.main_thread().join()
    compilers.close()
    print(ask(abs, -7))

compilers.warm()
threading.Thread(target=late).start()
"""


def test_a_thread_that_outlives_the_main_one_can_start_a_worker():
    assert subprocess.check_output([sys.executable, "-c", LATE], text=True) == "7\n"
