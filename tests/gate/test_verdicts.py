"""The gate's verdicts: known regressions, harmless changes, and its two error rates."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import f1_score

import fbeta
from support import gate_populations


def run_gate(labels, old, new, columns=None, **options):
    def make_table(name, values):
        rows = [(index, value) for index, value in enumerate(values) if value is not ...]
        return {"id": [index for index, _ in rows], name: [value for _, value in rows]}

    return fbeta.compare_tables(
        make_table("label", labels) | (columns or {}),
        make_table("prediction", old),
        make_table("prediction", new),
        on="id",
        **options,
    )


def flip_first(labels, row_count):
    return [1 - label for label in labels[:row_count]] + labels[row_count:]


@pytest.mark.parametrize("average", ["macro", "auto"])
def test_invalid_answers_of_the_baseline_do_not_hide_errors(average):
    labels = ["yes", "no"] * 50
    old, new = ["maybe", "I cannot", *labels[2:]], [*labels[1:26], *labels[25:]]
    result = run_gate(labels, old, new, average=average)
    assert result.verdict == "failed"
    for name, predictions in ("baseline", old), ("candidate", new):
        expected = f1_score(labels, predictions, labels=["no", "yes"], average="macro")
        assert result[name][0] == pytest.approx(expected)
    comparison = fbeta.compare(labels, old, new, average="macro", resamples=99)
    assert comparison.difference == pytest.approx(result["difference"][0])


@pytest.mark.parametrize("zero_division", [0.0, 1.0, np.nan])
def test_slice_of_negatives_is_tested_for_false_positives(zero_division):
    labels, segments = [0] * 200 + [1] * 99_800, ["clean"] * 200 + ["other"] * 99_800
    options = {"by": "segment", "margin": 0.01, "zero_division": zero_division}
    result = run_gate(labels, labels, [1] * 100_000, {"segment": segments}, **options)
    assert result["result"].tolist() == ["ok", "regressed", "ok"]
    assert result["measure"].tolist() == ["F1", "rows without a false positive", "F1"]
    assert (result["baseline"][1], result["candidate"][1]) == (1, 0)


@pytest.mark.parametrize("missing", ["drop", "wrong"])
@pytest.mark.parametrize("absent", [..., None])
def test_unanswered_rows_fail(missing, absent):
    labels = [0, 1] * 209 + [1]
    only_positives = [label or absent for label in labels]
    for new, answered_count in (only_positives, 210), (labels[:20] + [absent] * 399, 20):
        result = run_gate(labels, labels, new, missing=missing)
        assert result.verdict == "failed"
        assert result._coverage["candidate"].tolist() == [answered_count / 419]


def test_models_that_share_no_row_do_not_pass():
    labels = [0, 1] * 100
    old, new = labels[:100] + [...] * 100, [...] * 100 + labels[100:]
    assert run_gate(labels, old, new, missing="drop").verdict == "inconclusive"
    assert run_gate(labels, labels, [None] * 200, missing="wrong").verdict == "failed"
    with pytest.raises(ValueError, match=r"^in candidate, every row"):
        run_gate(labels, labels, [None] * 200, missing="drop")


def test_score_that_becomes_nan_has_regressed():
    labels = [0, 1] * 50
    assert run_gate(labels, labels, [0] * 100, beta=0, zero_division=np.nan).verdict == "failed"


def test_too_little_evidence_does_not_pass():
    labels = [0, 1] * 50
    columns = {"user": [index // 20 for index in range(100)]}
    assert run_gate(labels, labels, [0] * 100, columns, cluster="user").verdict == "failed"
    columns = {"user": [index // 25 for index in range(100)]}
    assert run_gate(labels, labels, [0] * 100, columns, cluster="user").verdict == "inconclusive"
    labels = [0, 1] * 500 + [2] * 5
    result = run_gate(labels, labels, labels[:-5] + [0] * 5, average="macro")
    assert result.verdict == "failed" and result["difference"][0] == pytest.approx(-0.334, abs=1e-3)
    assert not run_gate(labels, labels, labels[:-2] + [0] * 2, average="macro").passed


def test_slices_take_at_most_half_of_the_error_rate():
    labels = [0, 1] * 2500
    columns = {"segment": [index // 2 % 100 for index in range(5000)]}
    alone, sliced = (
        run_gate(labels, labels, flip_first(labels, 9), columns, by=by) for by in (None, "segment")
    )
    assert alone.verdict == sliced.verdict == "failed"
    assert alone["adjusted_p_value"][0] == pytest.approx(2**-9)
    assert sliced["adjusted_p_value"][0] == pytest.approx(2**-8)


@pytest.mark.parametrize(
    ("classes", "invalid", "options"),
    [([0, 1], 2, {}), (["a", "b", "c"], "?", {"average": "macro"}), ([0, 1], None, {})],
)
def test_one_invalid_answer_is_harmless(classes, invalid, options):
    labels = classes * 200
    result = run_gate(labels, labels, [*labels[:-1], invalid], missing="wrong", **options)
    assert result.verdict == "passed" and -0.01 < result["difference"][0] < 0


def test_models_that_agree_pass_with_any_number_of_rows():
    assert run_gate([0, 1, 1], [0, 1, 0], [0, 1, 0], min_detectable_drop=0.001).passed


def test_lost_class_fails_only_with_per_class():
    labels = [0, 1] * 5000 + [2] * 40
    new, options = labels[:-40] + [0] * 40, {"average": "micro", "margin": 0.01}
    assert run_gate(labels, labels, new, **options).passed
    result = run_gate(labels, labels, new, per_class=True, **options)
    assert result.verdict == "failed"
    assert result._classes["result"].tolist() == ["ok", "ok", "regressed"]
    assert result._classes["rows"].tolist() == [5000, 5000, 40]


def test_p_value_equals_exact_permutation_test():
    labels = np.array([1] * 30 + [0] * 30)
    predictions = np.array([labels, labels])
    predictions[1, :7], predictions[0, 7:9] = 0, 0
    differences = []
    for is_swapped in itertools.product([False, True], repeat=9):
        mask = np.pad(is_swapped, (0, 51))
        old, new = np.where(mask, predictions[::-1], predictions)
        differences.append(fbeta.score(labels, new) - fbeta.score(labels, old))
    expected = np.mean(np.array(differences) <= differences[0] + 1e-12)
    assert run_gate(labels, *predictions)["p_value"][0] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("population", gate_populations.POPULATIONS)
def test_error_rates_are_at_most_nominal(population):
    def simulate(drop, margin):
        return gate_populations.simulate_verdicts(population, 1000, 10, drop, margin, 200)

    # With 200 runs, a rate of 5% is above 8.5% with a probability of 1%.
    assert simulate(0, 0)["failed"] <= 0.085
    assert simulate(0.02, 0.02)["failed"] <= 0.085
    assert simulate(0.07, 0.02)["passed"] <= 0.085


@pytest.mark.slow
def test_small_drop_in_every_slice_is_found():
    assert gate_populations.simulate_verdicts("binary", 5000, 50, 0.02)["failed"] >= 0.75


@pytest.mark.parametrize("option", ["beta", "class_weight"])
def test_per_class_option_needs_no_entry_for_invalid_prediction(option):
    labels = ["yes", "no"] * 100
    new = ["refused", "no"] * 20 + labels[40:]
    result = run_gate(labels, labels, new, average="macro", **{option: {"yes": 2, "no": 1}})
    expected = {"beta": (5 / 6 + 1) / 2, "class_weight": (2 * 8 / 9 + 1) / 3}[option]
    assert result["candidate"][0] == pytest.approx(expected)
    assert result.classes["label"].tolist() == ["no", "yes"]
    with pytest.raises(ValueError, match=f"{option} has no entry for the class 'no'"):
        run_gate(labels, labels, new, average="macro", **{option: {"yes": 2}})


def test_binary_beta_needs_only_the_entry_of_pos_label():
    labels = ["yes", "no"] * 100
    result = run_gate(labels, labels, ["no"] * 40 + labels[40:], pos_label="yes", beta={"yes": 2})
    assert result["candidate"][0] == pytest.approx(5 / 6)


@pytest.mark.parametrize("invalid_count", [0, 45])
def test_pos_label_is_valid_if_every_true_row_is_negative(invalid_count):
    labels = ["no"] * 200
    new = ["yes"] * 10 + ["refused"] * invalid_count + labels[10 + invalid_count :]
    result = run_gate(labels, labels, new, pos_label="yes")
    assert result["candidate"][0] == pytest.approx(0.95)
    assert result.to_dict()["row_notes"]["invalid"] == {"baseline": 0, "candidate": invalid_count}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [((1, 2), "tier = 1"), ((True, False), "tier = True"), ((None, "a"), "tier = (missing)")],
)
def test_headline_names_the_column_of_a_key_that_is_not_a_string(keys, expected):
    labels = [0, 1] * 100
    columns = {"tier": [keys[0]] * 100 + [keys[1]] * 100}
    result = run_gate(labels, labels, flip_first(labels, 40), columns, by="tier")
    assert f"the whole data set; {expected} (" in repr(result)


def run_columns(label, old, new, columns=None, **options):
    rows = {"label": label, "old": old, "new": new} | (columns or {})
    return fbeta.compare_tables(rows, y_pred=("old", "new"), **options)


def test_each_mask_is_one_unit():
    truth, old, new = np.random.default_rng(0).integers(0, 3, (3, 40, 6))
    result = run_columns(truth, old, new, average="macro", multilabel=False)
    expected = f1_score(truth.ravel(), new.ravel(), average="macro")
    assert result["candidate"][0] == pytest.approx(expected)
    clustered = run_columns(
        truth.ravel(),
        old.ravel(),
        new.ravel(),
        {"image": np.arange(240) // 6},
        average="macro",
        cluster="image",
    )
    for name in ("rows", "low", "p_value"):
        assert result[name] == pytest.approx(clustered[name])


def test_false_positives_do_not_lower_the_recall():
    labels = [0] * 100 + [1] * 100
    new, columns = [1] * 20 + labels[20:], {"half": labels}
    assert run_columns(labels, labels, new, columns, by="half", beta=np.inf).passed


def test_few_true_rows_or_predictions_are_inconclusive():
    assert run_columns([1] * 3 + [0] * 591, [0] * 593 + [1], [0] * 594).verdict == "inconclusive"
    labels, old = [1] * 80 + [0] * 320, [1] * 72 + [0] * 8 + [1] * 14 + [0] * 306
    assert run_columns(labels, old, [1] * 4 + [0] * 396, beta=0).verdict == "inconclusive"


def test_inconclusive_coverage_does_not_pass():
    labels, columns = [1, 0] * 500, {"user": np.arange(1000) // 100}
    new = [None] * 400 + labels[400:]
    result = run_columns(labels, labels, new, columns, cluster="user", missing="drop")
    assert (result.verdict, result["result"][0]) == ("inconclusive", "ok")
    assert "answered" in repr(result).splitlines()[0]
