"""Outputs of real models and frameworks, passed without conversion."""

import datasets
import jax.numpy as jnp
import numpy as np
import pytest
import seqeval.metrics
import torch
import torchmetrics
import transformers
from sklearn import metrics

import fbeta
from support import oracles

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# Model-labelled, and hard enough that the classifier misclassifies some.
REVIEWS = {
    "A warm, funny film.": 1,
    "Dull from start to end.": 0,
    "I never checked my watch.": 1,
    "Great, another three hours that I will enjoy getting back.": 0,
    "Sick, brutal and filthy, just as I hoped.": 1,
    "The best part was the end credits.": 0,
    "Lovely music.": 1,
    "A mess.": 0,
}
SENTENCES = [
    "Ada/B-PER Lovelace/I-PER lived/O in/O London/B-LOC",
    "The/O United/B-ORG Nations/I-ORG met/O near/O Lake/B-LOC Titicaca/I-LOC",
    "the/O amazon/B-LOC flows/O through/O brazil/B-LOC",
    "Nothing/O happened/O",
    "Chelsea/B-ORG beat/O a/O Portuguese/B-MISC side/O",
]


@pytest.fixture(scope="module")
def classifier():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SENTIMENT)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(SENTIMENT)
    rows = datasets.Dataset.from_dict(
        {**tokenizer(list(REVIEWS), padding=True), "label": list(REVIEWS.values())}
    )
    return model.to(torch.bfloat16), rows


def test_update_accepts_bfloat16_logits(classifier):
    (model, rows), cm, predictions = classifier, fbeta.ConfusionMatrix(), []
    for batch in torch.utils.data.DataLoader(rows.with_format("torch"), batch_size=3):
        logits = model(batch["input_ids"], batch["attention_mask"]).logits
        assert logits.dtype == torch.bfloat16 and logits.requires_grad
        cm.update(batch["label"], fbeta.argmax(logits))
        predictions += logits.argmax(1).tolist()
    assert 0 < fbeta.score(cm) == metrics.f1_score(list(REVIEWS.values()), predictions) < 1


def test_score_works_in_trainer_compute_metrics(classifier, tmp_path):
    def compute_metrics(output):
        truth, logits = output.label_ids, output.predictions
        return {
            "fbeta": fbeta.score(truth, fbeta.argmax(logits), average="macro"),
            "sklearn": metrics.f1_score(truth, logits.argmax(1), average="macro"),
        }

    model, rows = classifier
    settings = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to=[])
    results = transformers.Trainer(model, settings, compute_metrics=compute_metrics).evaluate(rows)
    assert 0 < results["eval_fbeta"] == results["eval_sklearn"] < 1


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_report_matches_torchmetrics_on_masks_with_ignored_label(layout):
    torch.manual_seed(0)
    masks, logits = torch.randint(0, 5, (3, 40, 50)), torch.randn(3, 5, 40, 50)
    logits = (logits + torch.eye(5)[masks].permute(0, 3, 1, 2)).contiguous(memory_format=layout)
    masks[:, :7] = 255
    report = fbeta.report(masks, fbeta.argmax(logits, axis=1), ignore=255)
    options = {"num_classes": 5, "average": None, "ignore_index": 255}
    reference = torchmetrics.functional.classification
    assert report.fbeta == pytest.approx(
        reference.multiclass_f1_score(logits, masks, **options).numpy()
    )
    assert report.jaccard == pytest.approx(
        reference.multiclass_jaccard_index(logits, masks, **options).numpy()
    )


def test_spans_match_seqeval_on_padded_token_logits():
    name = "dslim/bert-base-NER"
    model = transformers.AutoModelForTokenClassification.from_pretrained(name)
    rows = [[token.split("/") for token in sentence.split()] for sentence in SENTENCES]
    words, tags = ([[token[index] for token in row] for row in rows] for index in (0, 1))
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        words, is_split_into_words=True, padding=True, return_tensors="pt"
    )
    ids, names = torch.full_like(tokens.input_ids, -100), model.config.id2label
    for row, row_tags in enumerate(tags):
        for word, tag in enumerate(row_tags):
            ids[row, tokens.word_to_tokens(row, word).start] = model.config.label2id[tag]
    logits = model(**tokens).logits
    predicted_tags = [
        [names[tag_id] for tag_id in best[truth != -100].tolist()]
        for truth, best in zip(ids, logits.argmax(-1), strict=True)
    ]
    columns = (
        fbeta.spans(column, classes=names) for column in (ids, fbeta.argmax(logits, axis=-1))
    )
    score = fbeta.score(*columns, average="micro", ignore=-100)
    assert 0 < score == pytest.approx(seqeval.metrics.f1_score(tags, predicted_tags), rel=1e-15)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.half, torch.bfloat16])
def test_score_accepts_torch_tensors(dtype):
    pred = torch.tensor(oracles.P, dtype=dtype).requires_grad_(dtype.is_floating_point)
    assert fbeta.score(torch.tensor(oracles.T), pred, 2) == 10 / 19
    assert fbeta.score(oracles.T, list(pred), 2) == 10 / 19
    with pytest.raises(ValueError, match="meta device"):
        fbeta.score(oracles.T, pred.to("meta"))


def test_score_accepts_jax_arrays():
    logits = jnp.eye(2, dtype=jnp.bfloat16)[jnp.array(oracles.P)]
    assert fbeta.score(jnp.array(oracles.T), fbeta.argmax(logits), 2) == 10 / 19
    sharded = oracles.run_in_subprocess("""
        import fbeta, jax
        jax.config.update("jax_num_cpu_devices", 2)
        halves = jax.NamedSharding(jax.make_mesh((2,), ("rows",)), jax.P("rows"))
        print(fbeta.score([1, 1, 0, 0], jax.device_put(jax.numpy.array([1, 0, 1, 0]), halves)))
    """)
    assert sharded == "0.5"


def test_count_accepts_hugging_face_datasets():
    rows = datasets.Dataset.from_dict({"label": oracles.T, "prediction": oracles.P})
    rows = rows.shuffle(seed=0).select(range(6))
    expected = fbeta.count(*(np.array(list(rows[name])) for name in rows.column_names))
    assert fbeta.count(rows["label"], rows["prediction"]) == expected
    assert fbeta.count_table(rows) == fbeta.count_table(rows.to_iterable_dataset()) == expected
