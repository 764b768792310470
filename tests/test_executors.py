import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import InterpreterPoolExecutor, ProcessPoolExecutor
from contextlib import suppress

import pytest

from symarc import Hamiltonian, InputError, State, sweep
from symarc.checks import run_claims
from symarc.cli import workers

H, START = Hamiltonian("-a*b*c*Expect(f)", P="positive", a="real", b="real", c="real"), State([1])

# Its tasks never end, so the process exits only if they are stopped.
SCRIPT = """
import concurrent.futures, gc, os, sys, time
from multiprocessing.queues import SimpleQueue
from symarc import Hamiltonian, State, sweep
from symarc.checks import claim

def run_forever():
    os.write(2, b"running\\n")
    while True:
        time.sleep(0.01)

@claim("endless", "a statement", expect="supported")
def check_endless(evidence):
    run_forever()

@claim("quick", "a statement", expect="supported")
def check_quick(evidence):
    pass

class EndlessHamiltonian(Hamiltonian):
    def __reduce__(self):
        return EndlessHamiltonian, ("Expect(f)",)

    def flow(self, state, t, progress):
        if state.n == 1:
            if "truncated" in sys.argv:  # announce a long result, as a send that is cut off does
                queue = next(x for x in gc.get_objects() if isinstance(x, SimpleQueue))
                with queue._wlock:
                    os.write(queue._writer.fileno(), (10**6).to_bytes(4))
                    run_forever()
            run_forever()

if __name__ == "__main__":
    try:
        with getattr(concurrent.futures, sys.argv[1])(2) as pool:
            sweep(EndlessHamiltonian("Expect(f)"), [State([1, 2]), State([1])], 1, executor=pool)
    except KeyboardInterrupt:
        sys.exit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize(
    ("arguments", "signal_workers"),
    [
        ("-m symarc check --module script.py --jobs 2", True),
        ("script.py ProcessPoolExecutor truncated", False),
        ("script.py ThreadPoolExecutor", True),
    ],
)
def test_ctrl_c_stops_running_tasks_without_a_traceback(tmp_path, arguments, signal_workers):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, *arguments.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stderr.readline() == "running\n"
            (os.killpg if signal_workers else os.kill)(process.pid, signal.SIGINT)
            _, stderr = process.communicate(timeout=60)  # ends once every worker has exited
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130 and "Traceback" not in stderr


@pytest.mark.parametrize(
    "run", [lambda pool: sweep(H, START, 1, executor=pool), lambda pool: run_claims([], 0, 1, pool)]
)
def test_an_interpreter_pool_is_refused(run):
    with InterpreterPoolExecutor() as pool, pytest.raises(InputError, match="ProcessPoolExecutor"):
        run(pool)


@pytest.mark.parametrize(("platform", "expected_count"), [("win32", 61), ("linux", 100)])
def test_windows_gets_at_most_61_workers(monkeypatch, platform, expected_count):
    counts = []
    with monkeypatch.context() as patch:
        patch.setattr(ProcessPoolExecutor, "__init__", lambda _, count, *__: counts.append(count))
        patch.setattr(sys, "platform", platform)
        workers.WorkerPool(100)
    assert counts == [expected_count]


@pytest.mark.parametrize(
    ("states", "parameters"),
    [
        (START, {name: range(1000) for name in "abc"}),
        (START, {"a": range(10**30)}),
        ([START] * 2000, [{"a": 1}] * 2000),
        (itertools.repeat(START), None),
        (START, itertools.repeat({"a": 1})),
    ],
)
def test_a_sweep_past_the_limit_is_refused(states, parameters):
    with pytest.raises(InputError, match="limit of 1,000,000 runs"):
        sweep(H, states, 1, parameters)
