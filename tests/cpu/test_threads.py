"""The thread pool: its size, and its conduct among other threads, processes and signals."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal
from processes import run_python
from reference import random_array

import tilegemm as tg
from tilegemm import _threads


@pytest.mark.parametrize(
    ("ours", "openmp", "expected"),
    [("3", "5", 3), ("", "5", 5), ("", " 6,2", 6), ("", "junk", None), ("", "", None)],
)
def test_the_environment_sets_the_default(ours, openmp, expected):
    program = "os.environ.clear(); print(tg.get_num_threads(), tg._threads.default_thread_count())"
    got, by_cores = run_python(program, TILEGEMM_NUM_THREADS=ours, OMP_NUM_THREADS=openmp).split()
    assert int(got) == (expected or int(by_cores))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "50000 100000"}, 1),
        ({"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "800000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_a_container_quota_limits_the_default(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "0::/pod/job"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _threads.default_thread_count(str(tmp_path)) == expected


@pytest.mark.parametrize(
    ("error", "count"), [(ValueError, 0), (ValueError, 2**40), (TypeError, 1.5)]
)
def test_a_bad_thread_count(error, count):
    with pytest.raises(error):
        tg.set_num_threads(count)


def test_threadpoolctl_lists_and_limits_the_pool():
    tg.set_num_threads(5)
    [pool] = [p for p in threadpoolctl.threadpool_info() if p["internal_api"] == "tilegemm"]
    assert (pool["user_api"], pool["num_threads"], pool["version"]) == ("blas", 5, tg.__version__)
    x = np.ones((500, 500))
    with threadpoolctl.threadpool_limits(1, "blas"):
        assert tg.explain(x, x).threads == 1
    assert tg.explain(x, x).threads == 5


def test_python_threads_share_no_scratch_memory(device):
    def multiply(t):
        filled = np.full((100_000, 3), t, "f4")
        for trans_b in (False, True) * 3:
            assert_array_equal(
                tg.gemm(filled, np.eye(3, dtype="f4"), trans_b=trans_b, device=device), filled
            )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(multiply, range(16)))


def test_the_thread_count_may_change_during_calls():
    a = random_array(np.random.default_rng(0), (300, 300))
    expected = tg.gemm(a, a.T)
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(tg.gemm, a, a.T) for _ in range(200)]
        for turn, future in enumerate(futures):
            tg.set_num_threads((1, 2, 33, 7)[turn % 4])
            assert_array_equal(future.result(), expected)


@pytest.mark.parametrize("k", [300, 2500])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [("f4", {}), ("f4", {"activation": "gelu"}), ("f2", {"trans_out": True}), ("i1", {})],
    ids=str,
)
def test_threads_that_finish_each_others_blocks_change_no_bit(dtype, options, k):
    rng = np.random.default_rng(0)
    a, b = random_array(rng, (3000, k), dtype), random_array(rng, (k, 200), dtype)
    tg.set_num_threads(1)
    expected = tg.gemm(a, b, **options)
    for threads in (2, 3, 5) * 3:
        tg.set_num_threads(threads)
        assert_array_equal(tg.gemm(a, b, **options), expected)


def test_the_interpreter_runs_during_a_product():
    printed = run_python("""
        sys.setswitchinterval(1000)  # Only a call that lets go of the lock lets another thread in.
        x, finished = np.ones((1000, 1000)), []
        thread = threading.Thread(target=lambda: finished.append([tg.gemm(x, x) for _ in range(9)]))
        thread.start()
        print(len(finished))
    """)
    assert printed == "0"


@pytest.mark.linux
def test_idle_workers_sleep():
    printed = run_python("""
        before = set(os.listdir("/proc/self/task"))
        tg.set_num_threads(4)
        tg.gemm(np.ones((500, 500)), np.ones((500, 500)))
        workers = set(os.listdir("/proc/self/task")) - before

        def activity():
            time.sleep(0.5)
            lines = [line for task in workers for line in open(f"/proc/self/task/{task}/status")]
            return [line for line in lines if "ctxt" in line or "State" in line]

        first = activity()
        print(len(workers), first == activity(), sum("sleeping" in line for line in first))
    """)
    assert printed == "3 True 3"


@pytest.mark.linux
def test_fork_while_another_thread_is_multiplying():
    printed = run_python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        tg.set_num_threads(4)
        x = np.ones((300, 300), "f4")
        is_right = lambda: (tg.gemm(x, x) == 300).all()

        def keep_multiplying():
            while is_right():
                pass
            os._exit(1)

        threading.Thread(target=keep_multiplying, daemon=True).start()
        statuses = set()
        for _ in range(30):
            if os.fork() == 0:
                os._exit(0 if is_right() and len(os.listdir("/proc/self/task")) == 4 else 1)
            statuses.add(os.wait()[1])
        print(statuses, is_right())
    """)
    assert printed == "{0} True"


@pytest.mark.linux
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_workers(method):
    printed = run_python(f"""
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x = np.ones((300, 300))
        tg.gemm(x, x)
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            print([y.mean().item() for y in pool.starmap(tg.gemm, [(x, x), (x, tg.pack(2 * x))])])
    """)
    assert printed == "[300.0, 600.0]"


@pytest.mark.linux
def test_a_forked_child_is_refused_the_vulkan_device_and_keeps_the_cpu():
    printed = run_python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        on_gpu = tg.to_device(np.ones((2, 2), "f4"))
        if os.fork() == 0:
            try:
                on_gpu @ on_gpu
            except tg.DeviceError as error:
                print("spawn" in str(error), tg.gemm([2], [3], device="auto"))
            del on_gpu
            sys.exit()
        print(os.wait()[1], np.asarray(on_gpu @ on_gpu).sum())
    """)
    assert printed.split() == ["True", "6", "0", "8.0"]


@pytest.mark.linux
def test_a_forked_child_runs_its_exit_handlers_and_spares_the_vulkan_device(tmp_path):
    printed = run_python(f"""
        import ctypes, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        libc = ctypes.CDLL(None)
        libc.strdup.restype = ctypes.c_void_p
        folder = ctypes.c_void_p(libc.strdup({bytes(tmp_path / "XXXXXX")!r}))
        libc.__cxa_atexit(libc.mkdtemp, folder, None)
        on_gpu = tg.to_device(np.ones((2, 2), "f4"))
        np.asarray(on_gpu @ on_gpu)
        if os.fork() == 0:
            sys.exit(3)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        print(status, len(os.listdir({str(tmp_path)!r})), np.asarray(on_gpu @ on_gpu).sum())
    """)
    assert printed.split() == ["3", "1", "8.0"]


def test_another_thread_changes_a_shape_during_calls(device):
    printed = run_python(f"""
        import contextlib, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        sys.setswitchinterval(1e-6)
        a, outcomes = np.ones((64, 64), "f4"), set()
        b = tg.to_device(np.ones((64, 64), "f4"), {device!r})

        def reshape_for_ever():
            while True:
                for shape in (4096, (2, 2, 16, 64), (64, 64)):
                    a.shape = shape

        class Meddler:
            def __array__(self, dtype=None, copy=None):
                a.shape = (1,) * 20 + (4096,)
                spoil = [np.empty((7,) * axes + (0,)) for axes in range(6) for _ in range(9)]
                return np.zeros(64, "f4")

        outcomes.add(np.asarray(tg.gemm(a, b, bias=Meddler())).sum().item())
        # With no GIL, NumPy frees the old shape under any reader, itself included.
        if getattr(sys, "_is_gil_enabled", lambda: True)():
            threading.Thread(target=reshape_for_ever, daemon=True).start()
        for _ in range(1000):
            with contextlib.suppress(ValueError):
                outcomes.add(np.asarray(tg.gemm(a, b, device="auto")).sum().item())
        print(outcomes)
    """)
    assert printed == "{262144.0}"


# Hours of work, in little memory.
ENDLESS = """
        a = np.broadcast_to(np.float32(1), (512, 2**32))
        endless = lambda device: tg.gemm(a, a.T, device=device)
"""


@pytest.mark.linux
@pytest.mark.parametrize("threads", [1, 4])
def test_ctrl_c_stops_a_product_and_the_next_one_works(device, threads):
    printed = run_python(
        ENDLESS
        + f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tg.set_num_threads({threads})
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            endless({device!r})
        except KeyboardInterrupt:
            print(tg.gemm(a[:300, :300], a[:300, :300], device={device!r}).mean())
    """
    )
    assert printed == "300.0"


@pytest.mark.linux
def test_a_signal_handler_forks_during_a_product(device):
    printed = run_python(
        ENDLESS
        + f"""
        import signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        tg.set_num_threads(4)

        def fork(*_):
            if os.fork() != 0:
                print(os.wait()[1])
                raise KeyboardInterrupt
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)

        for _ in range(3):
            signal.signal(signal.SIGALRM, fork)
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                endless({device!r})
            except KeyboardInterrupt:
                pass
            except RuntimeError as error:
                is_right = tg.gemm(a[:300, :300], a[:300, :300]).mean() == 300
                os._exit(0 if is_right and "forked" in str(error) else 1)
    """
    )
    assert printed.split() == ["0"] * 3


def test_exit_while_a_daemon_thread_is_multiplying(device):
    assert not run_python(
        ENDLESS
        + f"""
        threading.Thread(target=endless, args=[{device!r}], daemon=True).start()
        time.sleep(1)
    """
    )


def test_exit_with_live_vulkan_arrays_and_queued_work():
    assert not run_python("""
        x = tg.to_device(np.eye(200, dtype="f4"))
        results = [x @ x for _ in range(50)]
    """)


def test_many_callers_of_every_kind_with_no_lock_turned_on():
    """On a free-threaded Python, an import that asked for the lock would warn."""
    printed = run_python("""
        from concurrent.futures import ThreadPoolExecutor
        x = np.random.default_rng(0).standard_normal((40, 64), "f4")
        packed, quantised = tg.pack(x.T), tg.quantize(x)
        def accelerated():
            with tg.accelerate():
                return np.dot(x.astype("i4"), x.T.astype("i4")) @ x.astype("i4")
        calls = [
            lambda: x @ packed,
            lambda: x @ quantised[3:].T,
            lambda: tg.einsum("ik,jk", x, x.astype("f2")),
            lambda: tg.nn.attention(x, x, x),
            accelerated,
        ]
        expected = [call() for call in calls]
        def is_right(turn):
            return np.array_equal(calls[turn % 5](), expected[turn % 5])
        with ThreadPoolExecutor(8) as pool:
            print(all(pool.map(is_right, range(1000))))
    """)
    assert printed == "True"
