"""One ``update`` of ``fbeta.torchmetrics``, against torchmetrics, on the CPU and on any GPU."""

import time

import torch
from torchmetrics.classification import MulticlassF1Score

import fbeta.torchmetrics
from harness import format_duration, format_ratio, print_header, print_row

SHAPES = {
    "cpu": [(256, 1000), (8192, 1000), (1_000_000, 10), (2, 19, 512, 512)],
    "cuda": [(100_000, 1000), (20_000_000, 10), (8, 19, 1024, 2048), (8192, 50_257)],
}


def measure_seconds(call, device):
    times = []
    for _ in range(12):
        start = time.perf_counter()
        call()
        getattr(torch, device).synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_shape(shape, device):
    """Return the times of fbeta, torchmetrics, ``argmax`` with ``bincount``, and one read."""
    class_count, logits = shape[1], torch.randn(shape, device=device)
    target = torch.randint(class_count, (shape[0], *shape[2:]), device=device)
    ours = fbeta.torchmetrics.MulticlassF1Score(class_count).to(device)
    peer = MulticlassF1Score(class_count, validate_args=False).to(device)
    torch.testing.assert_close(ours(logits, target), peer(logits, target))

    def run_bincount():
        preds = logits.argmax(1)
        return [
            labels.flatten().bincount(minlength=class_count)
            for labels in (target, preds, target[preds == target])
        ]

    calls = [
        lambda: ours.update(logits, target),
        lambda: peer.update(logits, target),
        run_bincount,
        logits.sum,
    ]
    return [measure_seconds(call, device) for call in calls]


def main(pattern=""):
    print_header(
        "Logits", "fbeta", "torchmetrics", "`argmax`, `bincount`", "Floor", "torchmetrics / ours"
    )
    for device in ["cpu", *["cuda"] * torch.cuda.is_available()]:
        for shape in SHAPES[device] if pattern in device else ():
            times = measure_shape(shape, device)
            print_row(
                [
                    f"{device}, {' x '.join(f'{size:,}' for size in shape)}",
                    *map(format_duration, times),
                    format_ratio(times[1] / times[0]),
                ]
            )
