"""accelerate(), and `tilegemm run`."""

import os
import pickle
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy import dot as imported_earlier
from numpy.testing import assert_array_equal
from processes import run_python
from random_calls import draw_call
from reference import BFLOAT16, TYPES, assert_product, random_array

import tilegemm as tg
from tilegemm import _tilegemm

X = np.arange(9.0).reshape(3, 3)
STACK = np.arange(6000.0).reshape(20, 20, 15)
ROUTES = {
    "@": lambda: X @ X,
    "@=": lambda: X.copy().__imatmul__(X) if np.__version__ >= "1.25" else X @ X,
    "matmul": lambda: np.matmul(X[None], X, dtype="f4"),
    "dot": lambda: np.dot(X, X[0]),
    "dot into out": lambda: np.dot(X, X, out=np.empty((3, 3))),
    "dot by another name": lambda: imported_earlier(X[0], X[1]),
    "dot of two types": lambda: np.dot(X.astype("i1")[None], X.astype("u1")),
    "dot of stacks": lambda: np.dot(STACK[0, 0], STACK.swapaxes(1, 2)),
    "inner of stacks": lambda: np.inner(STACK[0], STACK),
    "inner": lambda: np.inner(X, X[:2]),
    "tensordot": lambda: np.tensordot(X, X, 1),
    "einsum": lambda: np.einsum("ij,jk", X, X, optimize=True),
    "cov": lambda: np.cov(X),
    "multi_dot": lambda: np.linalg.multi_dot([X, X, X]),
    "matrix_power": lambda: np.linalg.matrix_power(X, 5),
}


@pytest.mark.parametrize("name", ROUTES)
def test_what_is_served_and_then_no_longer(name):
    expected = ROUTES[name]()
    with tg.accelerate() as acceleration:
        got = ROUTES[name]()
    assert acceleration.calls > 0
    assert type(got) is type(expected)
    assert_array_equal(got, expected, strict=True)
    served = _tilegemm.served_products()
    ROUTES[name]()
    assert _tilegemm.served_products() == served


def test_random_products_keep_numpys_types():
    for seed in range(600):
        a, b, _, _ = draw_call(np.random.default_rng(seed), [t for t in TYPES if t != BFLOAT16])
        for function in (np.matmul, np.dot)[: 1 + (b.ndim <= 2)]:
            try:
                with np.errstate(all="ignore"):
                    expected = function(a, b)
            except ValueError:  # It was drawn to be transposed.
                continue
            with tg.accelerate(), np.errstate(all="ignore"):
                got = function(a, b)
            assert (type(got), got.strides) == (type(expected), expected.strides)
            assert_product(got, a, b, dtype=expected.dtype)


@pytest.mark.parametrize("function", [np.matmul, np.dot, np.inner], ids=lambda f: f.__name__)
def test_errors_and_subclasses_are_numpys(function):
    class Overrides:
        def __array_function__(self, called, *_):
            return called

        def __array_ufunc__(self, called, *_):
            return called

    class Subclass(np.ndarray):
        pass

    def outcomes():
        calls = [
            (X, X[:2, :2]),
            (X, "x"),
            (X,),
            (X, X, np.ones((3, 3), "i4")),
            (X, 2),
            (X.astype(object), X),
        ]
        calls += [
            (X.view(Subclass), X),
            (np.ma.masked_less(X, 1), X),
            (Overrides(), X),
            (X, X, X[::-1].copy().T),
        ]
        for arguments in calls:
            try:
                yield repr(function(*arguments))
            except (TypeError, ValueError) as error:
                yield repr(error)
        yield pickle.loads(pickle.dumps(function)) is function

    expected = list(outcomes())
    with tg.accelerate():
        assert list(outcomes()) == expected


@pytest.mark.parametrize("dtype", ["f2", "f4", "c16"])
@pytest.mark.parametrize("function", [np.matmul, np.dot], ids=lambda f: f.__name__)
def test_floating_point_errors_are_numpys(function, dtype):
    big, infinite = (np.full((3, 5), value, dtype) for value in (np.finfo(dtype).max, np.inf))
    tiny = np.full((16, 16), np.finfo(dtype).tiny * (dtype != "f2"), dtype)

    def outcomes():
        for a, b in (
            (big, big.T),
            (infinite, np.ones((5, 3), dtype)),
            (infinite, 0 * big.T),
            (tiny, tiny.T),
        ):
            try:
                with np.errstate(all="raise"):
                    yield repr(function(a, b))
            except FloatingPointError as error:
                yield repr(error)

    expected = list(outcomes())
    with tg.accelerate():
        assert list(outcomes()) == expected


def test_an_overflow_on_any_thread_is_seen():
    tg.set_num_threads(4)
    a, b = np.ones((2, 500, 500))
    a[-1, -1] = b[-1, -1] = 1e300
    with tg.accelerate() as acceleration, np.errstate(all="ignore"):
        assert all(np.isinf((a @ b)[-1, -1]) for _ in range(5))
    assert acceleration.calls == 0  # Each went back to NumPy, to be reported as it would.


def test_out_may_be_an_input():
    original = random_array(np.random.default_rng(0), (200, 200))
    for function in (np.matmul, np.dot):
        x = original.copy()
        with tg.accelerate():
            assert function(x, x, out=x) is x
        assert_product(x, original, original)


def test_handles_nest_and_stop_in_any_order():
    first = tg.accelerate()
    X @ X
    with tg.accelerate() as second:
        first.stop()
        first.stop()
        X @ X
        X @ X
    X @ X
    assert (first.calls, second.calls) == (1, 2)
    with tg.accelerate() as third:
        X @ X
    assert third.calls == 1


def test_threads_multiply_while_others_switch_it():
    x = np.random.default_rng(0).integers(-9, 9, (150, 150)).astype("f8")
    expected, done = x @ x, threading.Event()

    def multiply():
        rounds = 0
        while not done.is_set():
            assert_array_equal(x @ x, expected)
            assert_array_equal(np.dot(x, x), expected)
            rounds += 1
        return rounds

    def switch():
        for _ in range(15):
            with tg.accelerate():
                x @ x

    with ThreadPoolExecutor(4) as pool:
        multipliers = [pool.submit(multiply) for _ in range(2)]
        try:
            for switcher in [pool.submit(switch) for _ in range(2)]:
                switcher.result()
        finally:
            done.set()
        assert all(future.result() > 0 for future in multipliers)
    served = _tilegemm.served_products()
    x @ x
    assert _tilegemm.served_products() == served


@pytest.mark.linux
def test_fork_and_ctrl_c():
    printed = run_python("""
        import signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        acceleration = tg.accelerate()
        x = np.ones((1500, 1500))
        x @ x
        if (child := os.fork()) == 0:
            os._exit(int((x @ x).min() != 1500 or acceleration.calls != 2))
        print(os.waitpid(child, 0)[1])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        out = np.zeros((3, 1500, 1500))
        try:
            while True:
                np.matmul(x, x, out=out)
        except KeyboardInterrupt:
            print(out.min(), (x @ x).min())
    """)
    assert printed.split() == ["0", "1500.0", "1500.0"]


@pytest.mark.linux
def test_without_memory_numpy_does_the_product():
    """The stacks of OpenBLAS's ended threads let ours start, with no memory for anything else."""
    printed = run_python("""
        import resource
        x, out = np.ones((2, 600, 600), "i4")
        acceleration = tg.accelerate()
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (in_use, hard))
        np.matmul(x, x, out=out)
        print(out.min(), acceleration.calls)
        for _ in range(100):
            np.matmul(x[:150, :150], x[:150, :150], out=out[:150, :150])
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        print(out.min())
    """)
    assert printed.split() == ["600", "0", "150"]


SPINS = """
        def running_threads():
            files = (f"/proc/self/task/{task}/stat" for task in os.listdir("/proc/self/task"))
            return sum(open(file).read().rpartition(")")[2].split()[0] == "R" for file in files)
        def spins(solve):
            waits = []
            for _ in range(5):
                solve(x, x)
                start = time.monotonic()
                while running_threads() > 1:
                    time.sleep(0.001)
                waits.append(time.monotonic() - start)
            # The usual spin lasts about 100 ms however busy the machine is, and ours almost none.
            return sorted(waits)[2] > 0.04
        x = np.random.default_rng(0).random((300, 300))
"""
TWO_THREADS = {
    "OPENBLAS_NUM_THREADS": "2",
    "TILEGEMM_NUM_THREADS": "2",
    "OPENBLAS_THREAD_TIMEOUT": "",
}


@pytest.mark.linux
def test_openblas_stops_spinning_until_it_is_undone():
    program = """
        if getattr(sys, "_is_gil_enabled", lambda: True)():
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        time.sleep(0.05)
        print(spins(np.linalg.solve))
        with tg.accelerate():
            print(spins(np.linalg.solve))
            import scipy.linalg
            print(spins(scipy.linalg.solve))
        print(spins(np.linalg.solve))
        print(spins(scipy.linalg.solve), os.system("test -z $OPENBLAS_THREAD_TIMEOUT"))
        while running_threads() > 1:  # The end of that child wakes the idle thread for a moment.
            time.sleep(0.001)
        tg.gemm(x, x)
        print(spins(np.linalg.solve), spins(scipy.linalg.solve))
    """
    printed = run_python(SPINS + program, **TWO_THREADS)
    assert printed.split() == ["True", "False", "False", "True", "True", "0", "False", "False"]


@pytest.mark.linux
def test_a_users_own_timeout_stays():
    program = SPINS + "\n        tg.accelerate(); print(spins(np.linalg.solve))"
    assert run_python(program, **TWO_THREADS | {"OPENBLAS_THREAD_TIMEOUT": "28"}) == "True"


def run(folder, *arguments):
    command = [sys.executable, "-m", "tilegemm", "run", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize("program", [["folder/main.py"], ["-m", "folder.main"]], ids=" ".join)
def test_run(tmp_path, program):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/main.py").write_text(
        "import sys, numpy\n"
        "print(__name__, sys.argv[1:], sys.path[0], sys.argv[0].endswith('main.py'))\n"
        "numpy.ones((7, 20, 30), 'f4') @ numpy.ones((7, 30, 40), 'f4')\n"
        "sys.exit(3)\n"
    )
    arguments = ["--report", "-m", "--", "[bold]x"]
    done = run(tmp_path, "--report", *program, *arguments)
    path = tmp_path if "-m" in program else tmp_path / "folder"
    assert (done.returncode, done.stdout) == (3, f"__main__ {arguments} {path} True\n")
    assert "did 1 products" in done.stderr
    assert "7 of 20x40x30 float32 1" in " ".join(done.stderr.split())
    assert run(tmp_path, *program).stderr == ""


def test_run_starts_a_program_as_python_does(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("mark = 'theirs'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.delenv("TILEGEMM_NUM_THREADS", raising=False)
    (tmp_path / "main.py").write_text(
        textwrap.dedent("""
            import atexit, multiprocessing, os, pickle, sitecustomize
            os.environ["OMP_NUM_THREADS"] = "7"
            import tilegemm, numpy
            def served(_):
                numpy.ones(2) @ numpy.ones(2)
                return tilegemm._tilegemm.served_products()
            if __name__ == "__main__":
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    print(served(0), *pool.map(served, [0]), tilegemm.get_num_threads())
                print(sitecustomize.mark, os.path.isabs(__file__))
                atexit.register(lambda: print(pickle.loads(pickle.dumps(served)) is served))
        """)
    )
    done = run(tmp_path, "main.py")
    assert (done.stdout.split(), done.stderr) == (["1", "1", "7", "theirs", "True", "True"], "")


def test_run_leaves_errors_to_the_program(tmp_path):
    (tmp_path / "bad.py").write_text("raise ValueError('its own')")
    done = run(tmp_path, "bad.py")
    assert done.returncode == 1
    assert done.stderr.endswith("ValueError: its own\n")
    for arguments in ([], ["-m"], ["missing.py"]):
        assert run(tmp_path, *arguments).returncode == 2
