"""Threads get the digits of a single one, and leave the caller's precisions alone."""

import subprocess
import sys

# In a process of its own, so that a deadlock fails the test and does not hang the suite.
SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import flint, mpmath
from symarc import Hamiltonian, State, Trajectory, compare

def job(k, name):
    H = Hamiltonian("-log(Expect(exp(-c*f)))/c - Expect(f)", c=f"acosh(2 + {k}/9)")
    state = State.on_grid(f"(cosh(1/{k + 2}) - theta)**2", 1, (0, 1), 4, "gauss")
    run, path = H.flow(state, ["tanh(1/3)"], digits=15 + k), f"{sys.argv[1]}/{name}{k}"
    run.save(path + ".json"), run.save(path + ".csv")
    digits = compare(path + ".csv", path + ".json").digits
    return str([Trajectory.load(path + ".json").f, run.expect("theta", posterior=True), digits])

mpmath.mp.dps, flint.ctx.prec = 3, 10
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(8) as pool:
    together = list(pool.map(job, range(8), "a" * 8))
assert (mpmath.mp.dps, flint.ctx.prec) == (3, 10)
mpmath.mp.dps, flint.ctx.prec = 15, 53
assert together == [job(k, "b") for k in range(8)]
"""


def test_threads_neither_deadlock_nor_lose_digits(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], check=True, timeout=60)
