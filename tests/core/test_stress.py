import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fbeta
from fbeta import _core
from support import fuzz, oracles

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")

READ_STATUS_CODE = """
        def read_status_bytes(field):
            line = next(line for line in open("/proc/self/status") if line.startswith(field))
            return int(line.split()[1]) * 1024
"""


@pytest.mark.slow
def test_count_handles_more_than_2_to_the_32_rows():
    row_count = 2**32 + 5
    ones = np.broadcast_to(np.uint8(1), row_count)
    assert fbeta.count(ones, ones, threads=1).tp.tolist() == [row_count]


@linux_only
@pytest.mark.parametrize("values", ["np.uint8(1)", "np.array('a', object)"])
def test_sigint_interrupts_update_and_leaves_matrix_empty(values):
    assert (
        oracles.run_in_subprocess(f"""
        import os, signal, threading, numpy as np, fbeta
        endless, cm = np.broadcast_to({values}, 2**50), fbeta.ConfusionMatrix()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            cm.update(endless, endless)
        except KeyboardInterrupt:
            print("stopped with", cm.rows, "rows")
    """)
        == "stopped with 0 rows"
    )


@linux_only
@pytest.mark.parametrize(
    "call",
    [
        "fbeta.score(ones, fbeta.argmax(table))",
        "fbeta.count(fbeta.label_sets(table), fbeta.top_k(table, 2))",
        "fbeta.count(fbeta.spans(table, classes=['O', 'B-X']), table)",
        "fbeta.count_by(ones, ones, ones)",
        "fbeta.count_scores(ones, ones)",
        "fbeta.interval([0, 1] * 500, [1] * 1000, cluster=range(1000), resamples=10**7)",
        "fbeta.count_table(itertools.repeat({'label': [1], 'prediction': [1]}))",
    ],
)
def test_sigint_interrupts_every_entry_point(call):
    code = f"""
        import itertools, os, signal, threading, numpy as np, fbeta
        ones, table = (np.broadcast_to(np.uint8(1), shape) for shape in (2**45, (2**45, 3)))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped")
    """
    assert oracles.run_in_subprocess(code) == "stopped"


@linux_only
def test_score_works_in_child_forked_after_threaded_call():
    assert (
        oracles.run_in_subprocess("""
        import os, numpy as np, fbeta
        labels = np.arange(2_000_000) % 2
        fbeta.score(labels, labels, threads=4)
        if not os.fork():
            os._exit(fbeta.score(labels, fbeta.at_least(labels, 0.5), threads=4) != 1)
        print(os.wait()[1])
    """)
        == "0"
    )


def test_matrix_counts_concurrent_updates():
    truth, pred = oracles.make_noisy_labels(200_000, 50)
    cm, multilabel_cm = fbeta.ConfusionMatrix(), fbeta.MultilabelConfusionMatrix()

    def update_and_score(_):
        cm.update(truth, pred)
        multilabel_cm.update(np.eye(3), np.eye(3))
        return fbeta.score(cm, average="micro"), fbeta.score(truth, pred, average="micro")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(update_and_score, range(200))) == {((truth == pred).mean(),) * 2}
    assert (cm.rows, multilabel_cm.rows) == (200 * len(truth), 600)


@pytest.mark.parametrize("dtype", ["i8", "u1", "f4", "U3"])
def test_count_tolerates_concurrent_writes_to_input(dtype):
    labels, stop = np.zeros(300_000, int).astype(dtype), threading.Event()
    replacements = [
        np.random.default_rng(0).integers(0, upper_bound, len(labels)).astype(dtype)
        for upper_bound in (2, 200, 2**20)
    ]

    def overwrite_labels():
        while not stop.is_set():
            for replacement in replacements:
                labels[:] = replacement

    writer = threading.Thread(target=overwrite_labels)
    writer.start()
    try:
        assert {fbeta.count(labels, labels).rows for _ in range(30)} == {len(labels)}
    finally:
        stop.set()
        writer.join()


def measure_peak_memory(setup, condition):
    """Return the peak RSS increase, in bytes, while a new interpreter asserts ``condition``."""
    code = f"""
        import numpy as np, pandas as pd, pyarrow as pa, fbeta
        {setup}
        open("/proc/self/clear_refs", "w").write("5")
        before = read_status_bytes("VmRSS")
        assert {condition}
        print(read_status_bytes("VmHWM") - before)
    """
    return int(oracles.run_in_subprocess(READ_STATUS_CODE + code))


def count_memory_errors(setup, call, headrooms_mb):
    """Run ``call`` with each of ``headrooms_mb`` of free address space; count the MemoryErrors."""
    code = f"""
        import pickle, resource, numpy as np, fbeta, fbeta.online, numpy.random
        {setup}
        error_count = 0
        for headroom_mb in {headrooms_mb}:
            limit = read_status_bytes("VmSize") + (headroom_mb << 20)
            resource.setrlimit(resource.RLIMIT_AS, (limit, -1))
            try:
                {call}
            except MemoryError:
                error_count += 1
        print(error_count)
    """
    return int(oracles.run_in_subprocess(READ_STATUS_CODE + code))


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(
    "call",
    [
        "fbeta.score(ids, ids, average='macro')",
        "fbeta.count(words, words).to_dict()",
        "fbeta.count_by(flags, flags, (ids, ids))",
        "fbeta.threshold_curve(flags, ids)",
        "fbeta.count(fbeta.label_sets(ids.reshape(-1, 3)), fbeta.label_sets(ids.reshape(-1, 3)))",
        "fbeta.interval(flags, flags, cluster=ids, resamples=1)",
        "fbeta.online.MacroF1().update_many(ids, ids)",
    ],
)
def test_address_space_limit_raises_memory_error(call):
    setup = "ids = np.arange(3_000_000) * 1001; words, flags = ids.astype('S'), ids % 2"
    assert count_memory_errors(setup, call, (1, 7, 18, 30, 45, 60)) == 6


@linux_only
@pytest.mark.parametrize("call", ["pickle.loads(pickle.dumps(cm))", "type(cm)().merge(cm)"])
def test_online_matrix_copy_raises_memory_error_at_limit(call):
    setup = "cm, ids = fbeta.online.ConfusionMatrix(), np.arange(100_000)"
    assert count_memory_errors(f"{setup}; cm.update_many(ids, ids[::-1])", call, (0, 3, 7, 12)) > 0


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(
    "labels_code",
    [
        "np.tile(small, 100_000)",
        "np.tile(small, 200_000)[::2]",
        "np.tile(small.astype('S3'), 100_000)",
        "pa.chunked_array([pa.array(np.tile(small.astype(str), 1000))] * 100)",
        "pd.Series(pd.Categorical.from_codes(np.tile(small, 100_000), small.astype(str)))",
        "pd.arrays.IntegerArray(np.tile(small, 100_000), np.zeros(100_000_000, bool))",
    ],
)
def test_score_reads_100_million_rows_without_copying(labels_code):
    setup = (
        f"small = np.arange(1000, dtype='i2'); labels = {labels_code}; assert len(labels) == 10**8"
    )
    assert (
        measure_peak_memory(setup, "fbeta.score(labels, labels, average='macro', threads=2) == 1")
        < 16e6
    )


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(
    "wrapper_code",
    [
        "fbeta.argmax(scores)",
        "fbeta.argmax(scores.T, axis=0)",
        "fbeta.argmax(pa.FixedSizeListArray.from_arrays(scores.ravel(), 5))",
        "fbeta.at_least(scores, [0.5] * 5)",
        "fbeta.top_k(scores, 2)",
        "fbeta.spans(fbeta.argmax(scores.reshape(-1, 100, 5), -1), classes=['B-X'] * 5)",
    ],
)
def test_wrappers_do_not_copy_their_input(wrapper_code):
    setup = f"scores = np.ones((20_000_000, 5), 'f2'); wrapper = {wrapper_code}"
    assert (
        measure_peak_memory(setup, "fbeta.score(wrapper, wrapper, average='micro', threads=2) == 1")
        < 16e6
    )


@linux_only
def test_weighted_shard_results_use_bounded_memory():
    code = """
        import numpy as np, fbeta
        labels = np.broadcast_to(np.arange(1000, dtype=">i8"), (60_000, 1000))
        weights = np.broadcast_to(np.float32(1), labels.shape)
        options = {"average": "macro", "multilabel": False, "threads": 2}
        before = read_status_bytes("VmRSS")
        assert fbeta.score(labels, labels, sample_weight=weights, **options) == 1
        print(read_status_bytes("VmHWM") - before)
    """
    assert int(oracles.run_in_subprocess(READ_STATUS_CODE + code)) < 16e6


def test_thread_count_is_read_from_environment(monkeypatch):
    labels = np.ones(1_000_000, int)
    monkeypatch.delenv("FBETA_NUM_THREADS", raising=False)
    # Two values, because the default thread count may equal one of them.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert _core.resolve_thread_count(None) == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "3,2")
    assert _core.resolve_thread_count(None) == 3
    assert fbeta.score(labels, labels) == 1
    monkeypatch.setenv("FBETA_NUM_THREADS", "many")
    assert fbeta.score(labels, labels, threads=2) == 1
    with pytest.raises(ValueError, match="FBETA_NUM_THREADS"):
        fbeta.score(labels, labels)


@pytest.mark.slow
@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_fuzzed_input_returns_result_or_raises_deliberate_error(target):
    # In a subprocess, so that memory corruption fails this test and does not abort pytest.
    code = f"""
        from support import fuzz
        print(sorted({{fuzz.run_fuzz_case(fuzz.{target.__name__}, seed) for seed in range(1500)}}))
    """
    assert oracles.run_in_subprocess(code, cwd=Path(__file__).parents[1]) == "[False, True]"


@linux_only
@pytest.mark.parametrize("class_name", ["Slices", "SliceScoreCounts"])
def test_grouped_counts_work_in_child_forked_during_update(class_name):
    code = f"""
        import os, signal, threading, warnings, fbeta
        warnings.simplefilter("ignore", DeprecationWarning)
        counts = fbeta.{class_name}()
        counts.update([1, 0], [1, 1], by=["fr", "de"])
        is_locked, has_forked = threading.Event(), threading.Event()

        def hold_lock():
            with counts._lock:
                is_locked.set()
                has_forked.wait()

        threading.Thread(target=hold_lock).start()
        is_locked.wait()
        if not os.fork():
            signal.alarm(10)
            counts.update([1], [1], by=["fr"])
            os._exit((counts + counts)["fr"].rows)
        has_forked.set()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert oracles.run_in_subprocess(code) == "4"
