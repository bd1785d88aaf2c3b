from processes import run_python

SCRIPT = """
import numba
from trigpoint.runtime.progress import Progress
from trigpoint.runtime.kernels import watching_kernels
from trigpoint.metrics import masks

masks.uncached = numba.njit(lambda number: number + 1)
with watching_kernels(Progress()):
    print(masks.uncached(1))
"""


def test_a_kernel_without_a_cache_runs():
    run = run_python("-c", SCRIPT)
    assert run.out == "2\n", run.err
