"""An epoch of a ``MetricCollection`` of ``fbeta.torchmetrics``, against torchmetrics."""

import time
from typing import NamedTuple

import torch
import torchmetrics

import fbeta.torchmetrics
from harness import format_duration, format_ratio, print_header, print_row

FIVE_METRICS = ("F1Score", "Precision", "Recall", "Accuracy", "JaccardIndex")
EPOCH_COUNT = 7


class Workload(NamedTuple):
    description: str
    task: str
    shape: tuple[int, ...]
    batch_count: int
    metric_names: tuple[str, ...] = ("F1Score",)
    has_logits: bool = True
    dtype: torch.dtype = torch.float32


CPU_WORKLOADS = [
    Workload("F1, logits", "multiclass", (128, 10), 400),
    Workload("F1, logits", "multiclass", (256, 1000), 50),
    Workload("Binary F1, probabilities", "binary", (4096,), 400, has_logits=False),
    Workload("Binary F1, logits", "binary", (4096,), 400),
    Workload("Multilabel F1, probabilities", "multilabel", (256, 80), 200, has_logits=False),
    Workload("Multilabel F1, logits", "multilabel", (256, 80), 200),
    Workload("Five metrics, masks", "multiclass", (2, 19, 256, 256), 8, FIVE_METRICS),
]
GPU_WORKLOADS = [
    Workload("F1, logits", "multiclass", (256, 1000), 200),
    Workload("F1, logits", "multiclass", (4096, 10), 200),
    Workload("F1, logits", "multiclass", (100_000, 1000), 100),
    Workload("F1, logits", "multiclass", (20_000_000, 10), 30),
    Workload("F1, bfloat16 logits", "multiclass", (2_000_000, 100), 50, dtype=torch.bfloat16),
    Workload("F1, bfloat16 masks", "multiclass", (8, 19, 1024, 2048), 30, dtype=torch.bfloat16),
    Workload("Binary F1, logits", "binary", (4096,), 200),
    Workload("Multilabel F1, logits", "multilabel", (100_000, 500), 30),
]


def generate_batch(workload, device):
    shape = workload.shape
    preds = (torch.randn if workload.has_logits else torch.rand)(
        shape, device=device, dtype=workload.dtype
    )
    if workload.task == "multiclass":
        return preds, torch.randint(shape[1], (shape[0], *shape[2:]), device=device)
    return preds, torch.randint(2, shape, device=device)


def build_collection(module, workload, device):
    class_count = workload.shape[1] if len(workload.shape) > 1 else None
    options = {"num_classes": class_count, "num_labels": class_count, "average": "macro"}
    return torchmetrics.MetricCollection(
        [
            getattr(module, name)(workload.task, validate_args=False, **options)
            for name in workload.metric_names
        ]
    ).to(device)


def run_epoch(collection, method_name, batches, batch_count):
    """Return the seconds for each batch, including ``reset`` and ``compute``, and the scores."""
    add_batch = collection.update if method_name == "update" else collection
    start = time.perf_counter()
    collection.reset()
    for index in range(batch_count):
        add_batch(*batches[index % len(batches)])
    scores = {name: score.item() for name, score in collection.compute().items()}
    return (time.perf_counter() - start) / batch_count, scores


def measure_workload(workload, method_name, device):
    """Return the least seconds for each batch of fbeta and of torchmetrics, which alternate."""
    batches = [generate_batch(workload, device) for _ in range(4)]
    collections = [
        build_collection(module, workload, device) for module in (fbeta.torchmetrics, torchmetrics)
    ]
    epoch_seconds = []
    for _ in range(EPOCH_COUNT):
        (fbeta_seconds, actual), (baseline_seconds, expected) = (
            run_epoch(collection, method_name, batches, workload.batch_count)
            for collection in collections
        )
        torch.testing.assert_close(actual, expected)
        epoch_seconds.append((fbeta_seconds, baseline_seconds))
    return [min(seconds) for seconds in zip(*epoch_seconds, strict=True)]


def main(pattern=""):
    torch.manual_seed(0)
    print_header("Workload", "Call", "fbeta", "torchmetrics", "torchmetrics / fbeta")
    cases = [("cpu", workload) for workload in CPU_WORKLOADS]
    cases += [("cuda", workload) for workload in GPU_WORKLOADS if torch.cuda.is_available()]
    for device, workload in cases:
        shape = " x ".join(f"{size:,}" for size in workload.shape)
        name = f"{device}, {workload.description}, {shape}"
        for method_name in ("update", "forward") if pattern in name else ():
            seconds = measure_workload(workload, method_name, device)
            ratio = format_ratio(seconds[1] / seconds[0])
            print_row([name, f"`{method_name}`", *map(format_duration, seconds), ratio])
