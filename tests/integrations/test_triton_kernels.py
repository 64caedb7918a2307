"""The Triton kernels against the CPU path: on a GPU, or else in Triton's interpreter."""

import itertools
import os
import subprocess
import sys

import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton")

import fbeta.torchmetrics  # noqa: E402
from fbeta.torchmetrics import _kernel_launch  # noqa: E402
from fbeta.torchmetrics._batch import Task  # noqa: E402
from fbeta.torchmetrics._decoding import decode_batch  # noqa: E402
from fbeta.torchmetrics._host_counting import count_on_host  # noqa: E402
from fbeta.torchmetrics._torch_counting import count_decoded  # noqa: E402

SCORE_DTYPES = [torch.float32, torch.float16, torch.bfloat16]
LABEL_DTYPES = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
LABEL_DTYPES += [torch.float64, *SCORE_DTYPES]
LAYOUTS = {
    "contiguous": lambda tensor: tensor,
    "classes last": lambda tensor: (
        tensor.movedim(min(1, tensor.ndim - 1), -1)
        .contiguous()
        .movedim(-1, min(1, tensor.ndim - 1))
    ),
    "every other": lambda tensor: torch.stack([tensor, torch.zeros_like(tensor)], -1)[..., 0],
}
# The interpreter is too slow for every combination.
DTYPES_AND_LAYOUTS = list((zip if DEVICE == "cpu" else itertools.product)(SCORE_DTYPES, LAYOUTS))
requires_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)


def assert_kernels_match_cpu(task, preds, target, layout="contiguous"):
    """Compare with torch's operations and, for a valid batch, with the core."""
    tensors = [LAYOUTS[layout](tensor.to(DEVICE)) for tensor in (preds, target)]
    assert _kernel_launch.is_supported(task, *tensors)
    actual = _kernel_launch.count_with_kernels(task, *tensors)
    expected = count_decoded(task, decode_batch(task, preds, target), len(target))
    for name, value in expected._asdict().items():
        assert value is None or getattr(actual, name).tolist() == value.tolist(), name
    if not expected.flags[0] and (host := count_on_host(task, preds, target)) is not None:
        assert actual.counts.tolist() == host.counts.tolist()


def corrupt_values(tensor, *values):
    for value in values:
        tensor.view(-1)[torch.randint(tensor.numel(), (3,))] = value


@pytest.mark.parametrize(("dtype", "layout"), DTYPES_AND_LAYOUTS)
@pytest.mark.parametrize(
    "shape",
    [
        (1, 2),
        (9000, 3),
        (70, 33),
        (5, 2500 if DEVICE == "cuda" else 70),
        (2, 5, 9, 130),
        (3, 40, 7),
        (6, 4, 1),
    ],
)
def test_scores_with_ties_and_invalid_rows(shape, dtype, layout):
    preds = torch.randint(-2, 3, shape).to(dtype)
    target = torch.randint(shape[1], (shape[0], *shape[2:]))
    corrupt_values(preds, torch.inf, -torch.inf)
    preds[0] = -torch.inf
    assert_kernels_match_cpu(Task("multiclass", shape[1], 1), preds, target, layout)
    corrupt_values(preds, torch.nan)
    corrupt_values(target, -100, -1, shape[1], 2**32)
    task = Task("multiclass", shape[1], -100, has_confmat=shape[1] < 100)
    assert_kernels_match_cpu(task, preds, target, layout)
    assert_kernels_match_cpu(Task("multiclass", shape[1], None), preds, target, layout)


@pytest.mark.parametrize("dtype", LABEL_DTYPES)
@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
def test_labels_of_every_dtype(kind, dtype):
    preds, target = torch.randint(2, (2, 300, 3))
    preds = preds.to(torch.float32 if dtype is torch.float64 and kind == "multilabel" else dtype)
    target, task = target.to(dtype), Task(kind, 3, 100)
    assert_kernels_match_cpu(task, preds, target)
    corrupt_values(preds, 7)
    corrupt_values(target, 100, 3, *[0.5, torch.nan, torch.inf] * dtype.is_floating_point)
    assert_kernels_match_cpu(task, preds, target, "every other")


@pytest.mark.parametrize(("dtype", "layout"), DTYPES_AND_LAYOUTS)
@pytest.mark.parametrize("shape", [(3000,), (4, 30, 5), (20, 130), (50, 1), (3, 4, 500)])
def test_probabilities_and_logits(shape, dtype, layout, monkeypatch):
    monkeypatch.setattr(_kernel_launch, "_TARGET_PROGRAM_COUNT", 1)
    is_binary = shape in [(3000,), (4, 30, 5)]
    task = Task(*(("binary", 1) if is_binary else ("multilabel", shape[1])), -1, 0.25)
    preds, target = (torch.randint(9, shape) / 8).to(dtype), torch.randint(-1, 2, shape)
    preds[target == -1] = 9
    assert_kernels_match_cpu(task, preds, target, layout)
    assert_kernels_match_cpu(task, 8 * preds - 4, target, layout)
    corrupt_values(preds, torch.nan)
    corrupt_values(target, 2)
    assert_kernels_match_cpu(task._replace(ignore_index=None), preds, target, layout)


def test_packed_counters_do_not_overflow(monkeypatch):
    monkeypatch.setattr(_kernel_launch, "_TARGET_PROGRAM_COUNT", 1)
    target = torch.ones(70_000, dtype=torch.int64)
    assert_kernels_match_cpu(Task("binary", 1, None), 5.0 * target, target)


@requires_gpu
def test_more_than_2_to_the_31_elements():
    row_count = 2**31 + 1000
    if torch.cuda.mem_get_info()[0] < 8 * row_count:
        pytest.skip("needs 18 GB of GPU memory")
    target = torch.zeros(row_count, dtype=torch.uint8, device="cuda")
    preds = torch.zeros(row_count, 2, dtype=torch.bfloat16, device="cuda")
    target[-7:], preds[-5:, 1] = 1, 1
    positive_counts = [row_count - 7, 0, 2, 5]
    count = _kernel_launch.count_with_kernels
    assert count(Task("multiclass", 2, None), preds, target).counts[1].tolist() == positive_counts
    assert count(Task("binary", 1, None), preds[:, 1], target).counts.tolist() == [positive_counts]
    wide = preds.view(-1)[-(2**32) :].view(-1, 2**16)
    counts = count(Task("multiclass", 2**16, None), wide, target[: len(wide)]).counts
    assert counts[0].tolist() == [0, 0, 1, len(wide) - 1]


@requires_gpu
@pytest.mark.parametrize(
    "name", ["MulticlassF1Score", "MultilabelRecall", "MulticlassJaccardIndex"]
)
def test_update_neither_synchronizes_nor_copies(name):
    preds = torch.randn(2_000_000, 10)
    target = torch.randint(2, preds.shape) if "label" in name else torch.randint(10, (len(preds),))
    metric_class = getattr(fbeta.torchmetrics, name)
    metric, tensors = metric_class(10).cuda(), (preds.cuda(), target.cuda())
    torch.cuda.reset_peak_memory_stats()
    allocated_bytes = torch.cuda.memory_allocated()
    torch.cuda.set_sync_debug_mode("error")
    try:
        metric.update(*tensors)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.cuda.max_memory_allocated() - allocated_bytes < 1 << 20
    assert metric.compute().item() == pytest.approx(metric_class(10)(preds, target).item())


COMPILE_SCRIPT = """
import sys, torch, triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction, mangle_type
from fbeta.torchmetrics._batch import Task
from fbeta.torchmetrics._kernel_launch import count_with_kernels

def compile_launch(kernel, *arguments, **options):
    values = dict(zip(kernel.params, arguments, strict=True))
    constants = {key.name: value for key, value in values.items() if key.is_constexpr}
    signature = {
        key.name: "constexpr" if key.is_constexpr else mangle_type(value)
        for key, value in values.items()
    }
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, GPUTarget("cuda", int(sys.argv[1]), 32)).asm["cubin"]
    print(kernel.fn.__name__)

JITFunction.run = compile_launch
scores, labels = torch.zeros(9, 40, dtype=torch.bfloat16), torch.zeros(9, 40, dtype=torch.int64)
count_with_kernels(Task("multiclass", 40, -1), scores, labels[:, 0])
count_with_kernels(Task("multilabel", 40, -1), scores, labels)
"""


@pytest.mark.parametrize("architecture", ["80", "90"])
def test_kernels_compile(architecture):
    process = subprocess.run(
        [sys.executable, "-c", COMPILE_SCRIPT, architecture],
        env=os.environ | {"TRITON_INTERPRET": "0"},
        capture_output=True,
        text=True,
    )
    assert process.stdout.split() == [
        "count_classes",
        "sum_class_replicas",
        "count_indicators",
        "select_indicator_counts",
    ], process.stderr
