"""Score 20 million rows of logits by class and by slice, to find the lowest-scoring ones."""

import time

import numpy as np

import fbeta

CLASS_NAMES = ["billing", "delivery", "returns", "account", "fraud"]
CHANNELS = ["chat", "email", "phone"]
ROW_COUNT = 20_000_000

rng = np.random.default_rng(0)
truth = rng.choice(len(CLASS_NAMES), ROW_COUNT, p=[0.4, 0.3, 0.2, 0.095, 0.005])
channel = rng.integers(0, len(CHANNELS), ROW_COUNT, np.uint8)
logits = rng.standard_normal((ROW_COUNT, len(CLASS_NAMES)), np.float32)
logits[np.arange(ROW_COUNT), truth] += np.float32([3.5, 3.5, 2])[channel]
logits[:, -1] -= 2  # the model rarely predicts "fraud"

start = time.perf_counter()
slices = fbeta.count_by(truth, fbeta.argmax(logits), by={"channel": channel})
print(f"Counted {ROW_COUNT:,} generated rows in {1000 * (time.perf_counter() - start):.0f} ms.\n")
print(fbeta.report(slices.total(), beta=2, target_names=CLASS_NAMES))

print("\nMacro F2 by channel, with 95% intervals:", dict(enumerate(CHANNELS)))
print(slices.report(beta=2, average="macro", confidence=0.95, seed=0))
