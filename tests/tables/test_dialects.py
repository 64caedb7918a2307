"""Text files as their writers save them: headers, quoting, missing values and numbers."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import fbeta
from support.files import CLEAN, CLEAN_COUNTS, count_with_block_size

any_block_size = pytest.mark.parametrize("block_bytes", [1, 1 << 22])


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("names", [[0, 1], ["A", "B"]])
def test_rows_that_look_like_the_header_are_rows(names, has_index, tmp_path):
    rows = np.array(names)[[[0, 0], [1, 1], [0, 1], [1, 0], [0, 1]]]
    pd.DataFrame(rows, columns=names).to_csv(path := tmp_path / "a.csv", index=has_index)
    assert fbeta.count_table(path, *map(str, names)) == fbeta.count(*rows.T)


def test_repeated_header_is_skipped_beside_a_class_of_its_name(write_file):
    path = write_file("a.csv", "label,prediction\nlabel,x\nlabel,prediction\nx,x\n")
    assert fbeta.count_table(path) == fbeta.count(["label", "x"], ["x", "x"])


@pytest.mark.parametrize("line", ["1,0", "1,unsure", "TRUE,FALSE", "1,"])
def test_row_above_the_header_is_an_error(line, write_file):
    with pytest.raises(ValueError, match="line 2: a row of data is above the header"):
        fbeta.count_table(write_file("a.csv", f"Nightly run\n{line}\n{CLEAN}"))
    assert fbeta.count_table(write_file("a.csv", f"Nightly run\n#{line}\n{CLEAN}")) == CLEAN_COUNTS


@any_block_size
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_blank_line_of_one_column_is_a_missing_value(line_end, block_bytes, write_file):
    path = write_file("label=1/a.csv", "prediction\n\n1\n\n0\n\n".replace("\n", line_end))
    expected = fbeta.count([1] * 5, [None, 1, None, 0, None], missing="wrong")
    assert count_with_block_size(block_bytes, path, missing="wrong") == expected


def test_row_of_two_empty_label_sets_is_a_row(write_file):
    columns = [fbeta.label_sets(name, separator=" ") for name in ("label", "prediction")]
    assert fbeta.count_table(write_file("a.csv", "label,prediction\na,a\n,\n"), *columns).rows == 2


@pytest.mark.parametrize("options", [{"y_pred": "Label"}, {"y_score": " label"}])
def test_two_names_of_one_column_are_an_error(options, write_file):
    with pytest.raises(ValueError, match="are the same column"):
        fbeta.count_table(write_file("a.csv", CLEAN), **options)


@pytest.mark.parametrize(
    "text",
    [
        "label,prediction,key\ncat,cat,a\ncat,\\N,\\N\n",
        "label,prediction,key\ncat,cat,a\ncat,#N/A,#N/A\n",
        '"label","prediction","key"\n"cat","cat","a"\n"cat",NA,NA\n',
        'label,prediction,key\n"cat","cat","a"\n"cat",NULL,NULL\n',
    ],
)
def test_missing_markers_among_text(text, write_file):
    expected = fbeta.count_by(["cat", "cat"], ["cat", None], ["a", None], missing="wrong")
    assert fbeta.count_table(write_file("a.csv", text), by="key", missing="wrong") == expected


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ('"label","prediction"\n"DE","NA"\n', {}, ["DE", "NA"]),
        ('"label","prediction"\nDE,DE\nNA,NA\n', {}, ["DE", "NA"]),
        ('label,prediction\n"a,b","a,b"\nNA,NA\n', {}, ["NA", "a,b"]),
        ("label,prediction\na,#N/A\n", {"labels": ["a", "#N/A"]}, ["a", "#N/A"]),
        ('label,prediction\n "cat " , cat \ncat,cat\n', {}, ["cat", "cat "]),
    ],
)
def test_text_that_is_a_label(text, options, labels, write_file):
    text += text.splitlines()[-1].split(",")[0].join(["", ",", "\n"])
    assert fbeta.count_table(write_file("a.csv", text), **options).labels.tolist() == labels


@pytest.mark.parametrize(
    "rows", ["1;1;0,9;1.500\n", "1;1;0,9;1\n" + "1;1;1;1\n" * 20_000 + "1;1;1;1.500\n"], ids=len
)
@pytest.mark.parametrize("options", [{}, {"y_score": "score"}])
def test_point_beside_decimal_comma_is_an_error(rows, options, write_file):
    path = write_file("a.csv", "label;prediction;score;weight\n" + rows)
    with pytest.raises(ValueError, match=r"'1\.500', which could be thousands"):
        fbeta.count_table(path, sample_weight="weight", **options)


def test_decimal_mark_is_found_for_each_file(write_file, tmp_path):
    write_file("a.csv", "label;score\n1;1,000\n0;0,998\n")
    write_file("b.csv", "label,score\n1,1.500\n0,0.25\n")
    expected = fbeta.count_scores([1, 0, 1, 0], [1, 0.998, 1.5, 0.25])
    assert fbeta.count_table(tmp_path, y_score="score") == expected
    write_file("c.csv", 'label,score\n1,"1,000"\n')
    with pytest.raises(ValueError, match="'1,000', which is not clearly a number"):
        fbeta.count_table(tmp_path, y_score="score")


def test_late_decimal_comma_rejects_an_earlier_point(write_file):
    rows = "1;1;1.500\n" + "1;1;1\n" * 20_000 + "1;0,9;1\n"
    with pytest.raises(ValueError, match=r"line 2: .*could be thousands"):
        path = write_file("a.csv", "label;score;weight\n" + rows)
        fbeta.count_table(path, y_score="score", sample_weight="weight")


@pytest.mark.parametrize(
    ("tokens", "keys"),
    [
        (["1000", "1E3"], None),
        (["1", "true"], None),
        (["+44", "44"], None),
        (["1" + "0" * 39, "1" + "0" * 38 + "1"], None),
        (["0.1", "0.10000000000000000001"], None),
        (["7", "7.0", "1e+05", "NA"], [7, 100_000, None]),
        (["9007199254740992.0", "9007199254740993.0"], [2**53, 2**53 + 1]),
        (["0.25", "1e-07"], [1e-7, 0.25]),
        (["TRUE", "false"], [False, True]),
    ],
)
def test_keys_merge_only_if_they_are_one_value(tokens, keys, write_file):
    path = write_file("a.csv", "label,prediction,key\n" + "".join(f"1,1,{t}\n" for t in tokens))
    assert repr(list(fbeta.count_table(path, by="key"))) == repr(keys or sorted(tokens))


def test_labels_in_exponent_form_stay_distinct(write_file):
    path = write_file("a.csv", "label,prediction\n1E3,1000\n1000,1E3\n")
    assert fbeta.count_table(path).labels.tolist() == ["1000", "1E3"]


@any_block_size
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", 'text\tlabel\tprediction\n"Hi" she said\t1\t1\n"a\t0\t1\nb\t1\t0\n'),
        ("a.tsv", 'label\tprediction\ttext\n1\t1\t"a\n0\t1\tb\n1\t0\tc\n'),
        ("a.tsv", 'label\tprediction\ttext\n1\t1\t"a\n0\t1\t"b\n1\t0\t5"\n'),
        ("a.tsv", 'label\tprediction\ttext\n1\t1\t"a\nb\tc\td"\n0\t1\t\n1\t0\t\n'),
        ("a.tsv", 'label\tprediction\ttext\n1\t1\t"a\n0\t1\td"\n0\t1\t"a\tb"\n1\t0\t\n'),
        ("a.tsv", 'label\tprediction\ttext\n1\t1\t"a\tb\nc"\n0\t1\t\n1\t0\t\n'),
        ("a.csv", 'text,label,prediction\n"say \\"hi\\", ok",1,1\n"a,\\\\",0,1\n"\\"",1,0\n'),
        ("a.csv", 'text,label,prediction\n"C:\\",1,1\n"{""a"": ""\\""""}",0,1\n,1,0\n'),
        ("a.csv", '"label","prediction"\n"1",1,1\n"2",0,1\n"x",1,0\n'),
        ("a.txt", '"label" "prediction"\n"1" 1 1\n"2" 0 1\n"3" 1 0\n'),
        ("a.tsv", 'token\tlabel\tprediction\n"\t1\t1\na\t0\t1\n\n"\t1\t0\n'),
        ("a.tsv", 'label\tprediction\ttoken\n1\t1\t"\n0\t1\t"\n1\t0\ta\n'),
        ("a.tsv", 'label\tprediction\tx\n1\t1\t"def f():\n\t\tx\n\t\ty\n\t\tz"\n0\t1\t\n1\t0\t\n'),
        ("a.csv", 'label,prediction,text\n1,1,"a\n0,1,d"\n0,1,"a,b"\n1,0,\n'),
        ("a.csv", '"label","prediction","text"\n1,1,"a\n0,1,d"\n0,1,""\n1,0,""\n'),
        ("a.txt", "label prediction\n1 1 1\n2 0 1\n3 1 0\n"),
        ("a.txt", "id label prediction\n1 a 1 1\n2 b 0 1\n3 c 1 0\n"),
        ("a.txt", "label prediction\n1 1\n0 1\n1 0\n"),
        ("a.csv", "Results, January 2027\n" + CLEAN),
        ("a.csv", "label vs prediction\nid, label, prediction\na, 1, 1\nb, 0, 1\nc, 1, 0\n"),
        ("a.txt", "| label | prediction |\n|---|---|\n| 1 | 1 |\n| 0 | 1 |\n| 1 | 0 |\n"),
        ("a.txt", "label|prediction\n:-- | --:\n1|1\n0|1\nlabel|prediction\n--|--\n1|0\n"),
        ("a.tsv", "label\tprediction\n1\t1\t1\n2\t0\t1\n3\t1\t0\n"),
        ("a.csv", "# the label and prediction\n" + CLEAN),
        ("a.csv", "# label,prediction\n1,1\n# label,prediction\n0,1\n1,0\n"),
        ("a.csv", "label,x,X,x,prediction\n1,x,x,x,1\n0,,,,1\n1,,,,0\n"),
        ("a.csv", "x,x,label,prediction\nx,x,1,1\nx,x,label,prediction\n,,0,1\n,,1,0\n"),
    ],
)
def test_dialect_has_the_rows_of_the_clean_file(name, text, block_bytes, write_file):
    assert count_with_block_size(block_bytes, write_file(name, text)) == CLEAN_COUNTS


@pytest.mark.parametrize("block_bytes", [1 << 12, 1 << 22])
@pytest.mark.parametrize(
    ("delimiter", "cell", "label"),
    [(",", '"a\\"\\\\\n"', 'a"\\\n'), ("\t", '"a" b', '"a" b'), ("\t", '"a""b"', 'a"b')],
)
def test_quoting_that_appears_late(delimiter, cell, label, block_bytes, write_file):
    rows = [["label", "prediction"], *[["x", "x"]] * 50_000, [cell, cell], ["x", "x"]]
    path = write_file("a.txt", "\n".join(map(delimiter.join, rows)))
    counts = count_with_block_size(block_bytes, path)
    assert (counts.labels.tolist(), counts.tp.tolist()) == ([label, "x"], [1, 50_001])


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_numpy_savetxt(delimiter, tmp_path):
    header, path = delimiter.join(["label", "prediction"]), tmp_path / "a.txt"
    np.savetxt(path, [[1, 1], [0, 1], [1, 0]], delimiter=delimiter, header=header)
    assert fbeta.count_table(path) == CLEAN_COUNTS


@pytest.mark.parametrize(
    "text", ["label,prediction\n1,1,\n2,1,\n", "id,label,prediction\n1,0,1,0.5\n2,1,1,0.5\n"]
)
def test_extra_field_is_not_taken_for_a_row_name(text, write_file):
    with pytest.raises(ValueError, match="line 2: the line has"):
        fbeta.count_table(write_file("a.csv", text))


@pytest.mark.parametrize("cell", ["x", ","])
def test_file_of_one_long_line_is_rejected(cell, write_file):
    with pytest.raises(ValueError, match="limit of 4 MiB"):
        fbeta.count_table(write_file("a.csv", cell * 40_000_000))


@pytest.mark.parametrize(
    "text", ["label,\x1b[2J\n", "label,score\n1,\x1b[2J\n", "label," + "x" * 10**6], ids=len
)
def test_messages_are_short_and_have_no_control_characters(text, write_file):
    with pytest.raises(ValueError) as error:
        fbeta.count_table(write_file("a.csv", text), y_score="score")
    assert str(error.value).isprintable() and len(str(error.value)) < 500


def test_lone_surrogate_is_an_error_only_in_a_requested_column(write_file):
    rows = [
        {"label": "😀", "prediction": "😀", "text": text, "meta": {"parts": [text]}}
        for text in ("cut \ud83d", "\ude00", "\\ud83d", "\ud83d😀")
    ]
    path = write_file("a.jsonl", "\n".join(map(json.dumps, rows)))
    assert fbeta.count_table(path) == fbeta.count(["😀"] * 4, ["😀"] * 4)
    with pytest.raises(ValueError, match="not valid UTF-8"):
        fbeta.count_table(path, by="text")


@pytest.mark.parametrize("missing", ["raise", "wrong"])
@pytest.mark.parametrize("name", ["0.jsonl", "2.jsonl"])
def test_json_shard_with_a_renamed_key_is_an_error(name, missing, write_file, tmp_path):
    write_file("1.jsonl", '{"label": 1, "prediction": 1}')
    write_file(name, '{"label": 1, "pred": 1}')
    message = (
        f"y_pred='prediction' is not a column of .*{re.escape(name)}, which has 'label', 'pred'"
    )
    with pytest.raises(ValueError, match=message):
        fbeta.count_table(tmp_path, missing=missing)


def test_json_shard_may_omit_missing_values(write_file, tmp_path):
    write_file("0.jsonl", '{"label": 1}'), write_file("1.jsonl", '{"label": 1, "prediction": 1}')
    assert fbeta.score(fbeta.count_table(tmp_path, missing="wrong")) == 2 / 3


def test_json_list_with_a_separator_is_an_error(write_file):
    path = write_file("a.jsonl", '{"label": ["10 km", "ten"], "prediction": "10 km"}')
    columns = [fbeta.label_sets(name, separator=" ") for name in ("label", "prediction")]
    with pytest.raises(ValueError, match="is a list, but separator= splits strings"):
        fbeta.count_table(path, *columns)


@pytest.mark.parametrize("name", ["0.jsonl", "2.jsonl"])
def test_json_key_that_is_renamed_after_the_first_row_is_an_error(name, write_file, tmp_path):
    write_file("1.jsonl", '{"label": 1, "prediction": 1}')
    write_file(name, '{"label": 1}\n' * 5000 + '{"label": 1, "pred": 1}')
    with pytest.raises(ValueError, match=f"{re.escape(name)}, which has 'label', 'pred'"):
        fbeta.count_table(tmp_path, missing="wrong")


@any_block_size
@pytest.mark.parametrize("delimiter", ",;|\t")
def test_quote_that_spans_complete_rows_is_an_error(delimiter, block_bytes, write_file):
    text = 'text,label,prediction\n"hello,1,0\nfoo,1,0\nbar,1,0\nsize 5",1,1\nq,0,0\n'
    with pytest.raises(ValueError, match=r"line 2: .* closes only after several complete rows"):
        count_with_block_size(block_bytes, write_file("a.csv", text.replace(",", delimiter)))


def test_text_above_text_columns_is_an_error(write_file):
    with pytest.raises(ValueError, match="line 1: a row of data is above the header"):
        fbeta.count_table(write_file("a.csv", "cat,dog\nlabel,prediction\ncat,cat\n"))


def test_dashes_in_a_file_with_bars_are_labels(write_file):
    path = write_file("a.csv", "label|prediction\n-|-\n+|-\n")
    assert fbeta.count_table(path) == fbeta.count(["-", "+"], ["-", "-"])


@pytest.mark.parametrize("number_format", ["%2d", "%5d", "%-5d"])
@pytest.mark.parametrize("comments", ["# ", ""])
def test_padded_columns_are_an_error_with_a_remedy(number_format, comments, tmp_path):
    rows, path = [[10, 10], [0, 10]], tmp_path / "a.txt"
    np.savetxt(path, rows, number_format, header="label prediction", comments=comments)
    with pytest.raises(ValueError, match=r"space.*delimiter=','"):
        fbeta.count_table(path)
    np.savetxt(path, rows, number_format, ",", header="label,prediction", comments=comments)
    assert fbeta.count_table(path) == fbeta.count([10, 0], [10, 10])


@pytest.mark.parametrize("prediction", ["1.0", "True", "+1", "1e+00"])
def test_text_labels_of_one_value_are_an_error(prediction, write_file):
    path = write_file("a.csv", f"label,prediction\n1,{prediction}\nunsure,unsure\n")
    with pytest.raises(ValueError, match="is the same value as the label '1'"):
        fbeta.count_table(path)
    labels = ["1", prediction, "unsure"]
    assert fbeta.count_table(path, labels=labels).labels.tolist() == labels


@pytest.mark.parametrize("rows", ["1.1,1.10\n1.10,1.1", "1,01", "1,2.0", "NA,null"])
def test_distinct_text_labels_are_classes(rows, write_file):
    path = write_file("a.csv", f"label,prediction\n{rows}\nunsure,unsure\n")
    assert len(fbeta.count_table(path).labels) == 3


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("sample_weight", 'label,prediction,span,w\n1,1,"3,17","1,200"\n1,0,"0,4",300\n'),
        ("sample_weight", "label;prediction;w\n1;1;2.000\n1;0;300\n"),
        ("sample_weight", "label;prediction;w;version\n1;1;2.000;1.5\n1;0;300;1.5\n"),
        ("frequency", "label,prediction,w\n1,1,2.000\n1,0,300\n"),
    ],
)
def test_ambiguous_thousands_are_an_error(argument, text, write_file):
    with pytest.raises(ValueError, match=r"line 2: .*(not clearly a number|could be thousands)"):
        fbeta.count_table(write_file("a.csv", text), **{argument: "w"})


@pytest.mark.parametrize(
    "text",
    [
        'label,score,w,span\n1,1.000,1.500,"3,17"\n0,0.25,1,"0,4"\n',
        "label;score;w;version\n1;1,000;1,500;1.5\n0;0,25;1;1.5\n",
        "label;score;w\n1;1,000;1.500\n0;0,25;1.0\n",
    ],
)
def test_requested_columns_decide_the_decimal_mark(text, write_file):
    actual = fbeta.count_table(write_file("a.csv", text), y_score="score", sample_weight="w")
    assert actual == fbeta.count_scores([1, 0], [1, 0.25], sample_weight=[1.5, 1])


@any_block_size
@pytest.mark.parametrize("missing", ["drop", "wrong"])
def test_empty_fields_are_a_row_if_all_are_requested(missing, block_bytes, tmp_path):
    frame = pd.DataFrame({"label": [1, None, 0], "prediction": [1, None, 0]})
    (path := tmp_path / "a.csv").write_text(frame.to_csv(index=False) + ",\r\n" * 50_000)
    counts = count_with_block_size(block_bytes, path, missing=missing)
    assert (counts.rows, counts.dropped) == (2, 1)
    with pytest.raises(ValueError, match="at row 1 is missing"):
        fbeta.count_table(path)


@pytest.mark.parametrize("options", [{}, {"on": "x"}, {"sample_weight": "x"}, {"frequency": "x"}])
def test_empty_row_of_a_spreadsheet_is_skipped(options, write_file):
    counts = fbeta.count_table(write_file("a.csv", "label,prediction,x\n,,\n1,1,1\n"), **options)
    assert (counts.rows, counts.dropped) == (1, 0)
