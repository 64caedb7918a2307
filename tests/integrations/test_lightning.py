"""A Lightning validation loop in one process and in two, against scikit-learn.

Run as a script, this file is the loop itself.
"""

import json
import os
import subprocess
import sys

import lightning
import pytest
import sklearn.metrics
import torch

from fbeta.torchmetrics import (
    MetricCollection,
    MulticlassAccuracy,
    MulticlassF1Score,
    MulticlassFBetaScore,
    MulticlassJaccardIndex,
    MulticlassPrecision,
    MulticlassRecall,
)

ROW_COUNT = 101
IDS = torch.arange(ROW_COUNT)
# The second rank gets the odd ids, of which none has class 3, and id 0 as padding.
TARGET = torch.where(IDS % 10 == 4, 3, IDS % 3)
LOGITS = (
    torch.randn(ROW_COUNT, 4, generator=torch.Generator().manual_seed(0)) + torch.eye(4)[TARGET]
)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.metrics = MetricCollection(
            {
                "accuracy": MulticlassAccuracy(4),
                "f1": MulticlassF1Score(4),
                "f2": MulticlassFBetaScore(2.0, 4),
                "precision": MulticlassPrecision(4),
                "recall": MulticlassRecall(4),
            }
        )
        self.iou, self.first_rank_f1 = MulticlassJaccardIndex(4), MulticlassF1Score(4)
        self.first_rank_samplewise = MulticlassAccuracy(
            4, average="micro", multidim_average="samplewise"
        )

    def validation_step(self, batch):
        logits, target, ids = batch
        self.metrics.update(logits, target, ids=ids)
        self.log_dict(self.metrics)
        self.iou(logits, target, ids)
        self.log("iou", self.iou)

    def on_validation_epoch_end(self):
        if self.global_rank == 0:  # any other rank sees no batch
            self.first_rank_f1.update(LOGITS, TARGET, IDS)
            self.first_rank_samplewise.update(LOGITS[..., None], TARGET[:, None])
        self.log("samplewise_accuracy", self.first_rank_samplewise.compute().mean())
        self.log("group_count", float(len(self.metrics.compute_groups)))
        self.log("first_rank_f1", self.first_rank_f1.compute())
        self.log("report_f1", self.metrics["f1"].get_report().macro.fbeta)


@pytest.mark.parametrize("rank_count", [1, 2])
def test_validation_equals_scikit_learn_on_the_distinct_rows(rank_count, tmp_path):
    environment = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    subprocess.run(
        [sys.executable, __file__, str(rank_count)],
        cwd=tmp_path,
        env=environment,
        check=True,
        timeout=300,
    )
    labels = TARGET, LOGITS.argmax(1)
    f1 = sklearn.metrics.f1_score(*labels, average="macro")
    expected = dict.fromkeys(["f1", "first_rank_f1", "report_f1"], f1) | {
        "accuracy": sklearn.metrics.balanced_accuracy_score(*labels),
        "f2": sklearn.metrics.fbeta_score(*labels, beta=2, average="macro"),
        "precision": sklearn.metrics.precision_score(*labels, average="macro"),
        "recall": sklearn.metrics.recall_score(*labels, average="macro"),
        "iou": sklearn.metrics.jaccard_score(*labels, average="macro"),
        "samplewise_accuracy": sklearn.metrics.accuracy_score(*labels),
        "group_count": 1,
    }
    results = json.loads((tmp_path / "results.json").read_text())
    assert results == pytest.approx(expected)


if __name__ == "__main__":
    devices = int(sys.argv[1])
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=devices,
        strategy="ddp" if devices > 1 else "auto",
        logger=False,
        enable_progress_bar=False,
    )
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(LOGITS, TARGET, IDS), 16)
    (results,) = trainer.validate(Model(), loader, verbose=False)
    if trainer.is_global_zero:
        with open("results.json", "w") as file:
            json.dump(results, file)
