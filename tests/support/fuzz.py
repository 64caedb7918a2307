"""Fuzzing with corrupt input: each call must return a result or raise a deliberate error.

Each target generates one input from a seeded generator and returns the call to make with it.
The tests run a fixed range of seeds. For a longer run: ``python tests/support/fuzz.py SECONDS``.
"""

import contextlib
import dis
import itertools
import math
import random as random_module
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

import fbeta
from fbeta import _core
from fbeta._counts import serialization

INVALID_VALUES = [
    *(0, 1, -1, 2, 3, 2**31, 2**63 - 1, 2**64, 0.5, 1e308, math.nan),
    *("a", "\ud800", None, True, [], [0], {}),
]
DTYPES = [
    *("?", "i1", "u1", "<i2", ">u2", "i4", ">i4", "i8", "u8", "f2", ">f4", "f8"),
    *("S1", "S7", "S40", "U1", ">U3"),
]


def fuzz_serialized_counts(random):
    """Corrupt a serialized state, and recompute its checksum so that later checks are reached."""
    truth, weight = np.array([[0, 1], [1, 1]]), random.choice([None, [0.1, 2]])
    cm = random.choice(
        [
            lambda: fbeta.count(truth, truth[::-1], multilabel=False, sample_weight=weight),
            lambda: fbeta.count(truth, truth[::-1], multilabel=True, sample_weight=weight),
            lambda: fbeta.count([{"a"}, {"b"}], [{"a", "b"}, set()], sample_weight=weight),
            lambda: fbeta.count_by([0, 1], [1, 1], ([0.5, None], ["x", "y"]), sample_weight=weight),
            lambda: fbeta.count_scores([0, 1], [0.2, 0.7], sample_weight=weight),
        ]
    )()
    state = cm.to_dict()
    fields = random.choice([state, *state.get("keys", ())])
    for field in random.sample(sorted(fields), random.choice([1, 2])):
        if isinstance(fields[field], list) and fields[field] and random.random() < 0.8:
            index = random.randrange(len(fields[field]))
            fields[field][index : index + random.choice([1, 1, 1, 3])] = random.sample(
                INVALID_VALUES, random.choice([1, 1, 0])
            )
        else:
            fields[field] = random.choice(INVALID_VALUES)
    # A state that has no computable checksum keeps the stale one.
    with contextlib.suppress(KeyError, TypeError, ValueError):
        state["checksum"] = serialization.compute_checksum(state)

    def load_and_use():
        loaded = type(cm).from_dict(state)
        assert type(cm).from_dict(loaded.to_dict()) == loaded
        if isinstance(loaded, fbeta.ScoreCounts):
            return repr(loaded), fbeta.best_threshold(loaded + loaded)
        if isinstance(loaded, fbeta.Slices):
            return repr(dict(loaded)), (loaded + cm).report(confidence=0.9, resamples=3)
        return repr(loaded), loaded.to_numpy(), fbeta.report(loaded + loaded)

    return load_and_use


def _generate_bytes(random, size):
    return bytes(
        random.choices(random.choice([[0, 0, 0, 0, 0, 0, 1], [0, 1, 97], range(256)]), k=size)
    )


def _choose_call(random, truth, pred):
    options = {"missing": random.choice(["raise", "drop", "wrong"])}
    return random.choice(
        [
            lambda: fbeta.per_class(truth, pred, **options),
            lambda: fbeta.count(truth, truth, sample_weight=pred, **options).to_dict(),
            lambda: fbeta.count_by(truth, truth, (pred, truth), **options),
            lambda: fbeta.best_threshold(truth, pred, **options),
            lambda: fbeta.score(truth, pred, average="samples"),
            lambda: fbeta.count(truth, pred, multilabel=True),
            lambda: fbeta.count_scores(truth, pred, **options),
            lambda: fbeta.count(fbeta.label_sets(truth), fbeta.label_sets(pred), **options),
            lambda: fbeta.count(fbeta.spans(truth, classes=["O", "B-X"]), pred, **options),
            lambda: fbeta.count(fbeta.top_k(truth, 2), fbeta.at_least(pred, 1), **options),
            lambda: fbeta.compare(truth, pred, truth, average="macro", resamples=3, **options),
        ]
    )


def _generate_array(random, shape, dtypes=DTYPES):
    """Return random bytes at random strides, in a buffer that ends with the last element."""
    dtype, is_contiguous = np.dtype(random.choice(dtypes)), random.random() < 0.3
    strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    if not is_contiguous:
        strides = [
            random.choice([step, step, -step, step + 1, 0, step * random.choice([2, 3, 4])])
            for step in strides
        ]
    extents = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    byte_count = sum(map(abs, extents)) + dtype.itemsize
    buffer = np.frombuffer(_generate_bytes(random, byte_count), "u1").copy()
    return np.ndarray(shape, dtype, buffer, -sum(min(0, extent) for extent in extents), strides)


def fuzz_numpy_arrays(random):
    shape = random.choice([(1,), (65,), (700,), (9, 8), (3, 5, 7)])
    return _choose_call(random, _generate_array(random, shape), _generate_array(random, shape))


def fuzz_argmax(random):
    """Compare `fbeta.argmax` with numpy's on scores of random bits."""
    shape = random.choice([(300, 2), (300, 7), (270, 20), (9, 70), (3, 5, 40)])
    scores, axis = _generate_array(random, shape, DTYPES[1:]), random.randrange(len(shape))
    expected, valid_row_count = scores.argmax(axis), (scores == scores).all(axis).sum()

    def assert_matches_numpy():
        cm = fbeta.count(fbeta.argmax(scores, axis), expected, multilabel=False, missing="drop")
        assert cm.tp.sum() == cm.rows == valid_row_count

    return assert_matches_numpy


def fuzz_arrow_lists(random):
    """Compare valid Arrow lists with Python's sets, then overwrite one byte of the offsets."""
    domain = random.choice([[0, 1, 2], ["O", "B-X", "I-X"]])
    columns = [[random.choices(domain, k=random.randrange(4)) for _ in range(80)] for _ in range(2)]
    list_type = random.choice([pa.list_, pa.large_list])(pa.array(domain).type)
    truth, pred = (pa.array(column, list_type)[3:] for column in columns)
    tp = sum(len({*a} & {*b}) for a, b in zip(columns[0][3:], columns[1][3:], strict=True))
    assert fbeta.count(fbeta.label_sets(truth), fbeta.label_sets(pred)).tp.sum() == tp
    offsets = np.frombuffer(truth.buffers()[1], "u1")
    offsets[random.randrange(4 * 79)] = random.choice([0, 1, 100, 255])
    return _choose_call(random, truth, random.choice([truth, pred]))


def fuzz_arrow_arrays(random):
    """Overwrite offsets, views or dictionary indices of valid Arrow arrays."""
    row_count, offset = random.choice([1, 70, 600]), random.randrange(9)

    def generate_array():
        arrow_type = random.choice(
            [pa.string(), pa.large_binary(), pa.string_view(), pa.bool_(), pa.int32()]
        )
        domain = {pa.bool_(): [True, False], pa.int32(): [0, 1]}.get(
            arrow_type, ["", "a", "b" * 13, "c" * 40]
        )
        array = pa.array(random.choices([*domain, None], k=row_count + offset), arrow_type)
        if random.random() < 0.3:
            return pa.DictionaryArray.from_arrays(
                np.frombuffer(_generate_bytes(random, row_count), "i1"), array[offset:], safe=False
            )
        # Keep the last offset: the C data interface has no other record of the data's length.
        buffer = np.frombuffer(array.buffers()[1], "u1")[: max(0, 4 * (row_count + offset) - 8)]
        if len(buffer) and random.random() < 0.5:
            buffer[random.randrange(len(buffer))] = random.randrange(256)
        return array[offset:]

    return _choose_call(random, generate_array(), generate_array())


def fuzz_sparse_matrices(random):
    matrix = sparse.csr_array(np.tril(np.ones((6, 4), int)))
    buffer = random.choice([matrix.indptr, matrix.indices, matrix.data])
    buffer[random.randrange(len(buffer))] = random.choice([-1, 0, 1, 3, 4, 17, 2**31 - 1])
    return _choose_call(random, matrix, matrix)


def fuzz_object_lists(random):
    domain = random.sample(INVALID_VALUES, 2)
    return _choose_call(random, random.choices(domain, k=5), random.choices(domain, k=5))


TARGETS = [
    fuzz_serialized_counts,
    fuzz_numpy_arrays,
    fuzz_argmax,
    fuzz_arrow_arrays,
    fuzz_arrow_lists,
    fuzz_sparse_matrices,
    fuzz_object_lists,
]


@contextlib.contextmanager
def _record_core_errors():
    """Yield a set that collects (code, instruction offset) of each `_core` call that raises.

    A traceback has no frame for native code, so it cannot distinguish `_core` from numpy.
    """
    monitoring, tool_id, call_sites = sys.monitoring, 4, set()

    def record_call_site(code, offset, function, _):
        # Native methods have no `__module__`, so identify them by the name of their class.
        class_name, _, method_name = getattr(function, "__qualname__", "").partition(".")
        member = vars(_core).get(class_name)
        if member is function or (member and method_name and hasattr(member, method_name)):
            call_sites.add((code, offset))

    monitoring.use_tool_id(tool_id, "fuzz")
    monitoring.register_callback(tool_id, monitoring.events.C_RAISE, record_call_site)
    monitoring.set_events(tool_id, monitoring.events.CALL)
    try:
        yield call_sites
    finally:
        monitoring.free_tool_id(tool_id)


def _is_deliberate(error, core_call_sites):
    """Return whether `error` originates in `_core` or in a `raise` statement of fbeta."""
    traceback = error.__traceback__
    while traceback.tb_next:
        traceback = traceback.tb_next
    code, offset = traceback.tb_frame.f_code, traceback.tb_lasti
    return (code, offset) in core_call_sites or (
        Path(code.co_filename).is_relative_to(Path(fbeta.__file__).parent)
        and dis.opname[code.co_code[offset]] == "RAISE_VARARGS"
    )


def run_fuzz_case(target, seed):
    """Return True if fbeta accepts the input, and False if it raises a deliberate error.

    Every other exception propagates, including a Rust panic and an error in the generator.
    """
    try:
        call = target(random_module.Random(seed))
        with _record_core_errors() as core_call_sites:
            try:
                call()
            except (TypeError, ValueError) as error:
                if _is_deliberate(error, core_call_sites):
                    return False
                raise
    except BaseException as error:
        error.add_note(f"from {target.__name__} with seed {seed}")
        raise
    return True


if __name__ == "__main__":
    deadline = time.monotonic() + float(sys.argv[1])
    seeds = itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count())
    results = [run_fuzz_case(target, seed) for seed in seeds for target in TARGETS]
    print(f"{len(results):,} inputs, {sum(results):,} accepted, the rest rejected deliberately")
