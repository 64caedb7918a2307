"""A mutation fuzzer for the CSV and JSON parsers. ``make fuzz`` runs it with random seeds.

For any bytes, a scan must either raise ``ValueError`` or return counts that do not depend on the
block size, and that have as many rows as the standard library's parser finds.
"""

import itertools
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from support.files import count_csv_rows, count_with_block_size

_ROWS = [
    {"label": "a", "prediction": "b", "score": 0.5, "text": 'say "hi",\n\\'},
    {"label": "é", "prediction": None, "score": 1e-3, "text": {"x": [1, {"label": 2}]}},
    {"label": "b", "prediction": "b", "score": 1, "text": "😀"},
]
CORPUS = {
    "plain.csv": b'label,prediction,score,text\na,b,0.5,"x,""y""\nz"\r\n"b",,1e-3,5"\nb,b,1,\n',
    "escaped.csv": b'text,label,prediction,score\n"\\"a\\",\\\\",a,b,0.5\n"",b,b,1\n',
    "plain.tsv": b'label\tprediction\tscore\ttext\na\tb\t0,5\t"x\ty\nz"\nb\tb\t1\t"x" y\n',
    "lines.jsonl": "\n".join(map(json.dumps, _ROWS)).encode(),
    "array.json": json.dumps(_ROWS, indent=1, ensure_ascii=False).encode(),
}
_TOKENS = [*(bytes([byte]) for byte in b'",;\t\r\n\\ {}[]:#.0\x00\xff'), b'""', b"NA", b"\\ud83d"]


def mutate_bytes(data, generator):
    data = bytearray(data)
    for _ in range(generator.choice([1, 1, 2, 5])):
        start, end = sorted(generator.choices(range(len(data) + 1), k=2))
        match generator.randrange(5):
            case 0:
                data[start:start] = generator.choice(_TOKENS)
            case 1:
                data[start : start + 1] = generator.choice(_TOKENS)
            case 2:
                del data[start : start + 1]
            case 3:
                data[start:start] = data[start:end]
            case 4:
                del data[start:end]
    return bytes(data)


def count_json_rows(data):
    text, decoder, values = data.decode(errors="replace").strip(), json.JSONDecoder(), []
    while text:
        value, end = decoder.raw_decode(text)
        values += value if isinstance(value, list) else [value]
        text = text[end:].lstrip()
    return len(values)


def check_input(path, data):
    """Return whether the scan accepts ``data``. Raise ``AssertionError`` if it misreads it."""
    path.write_bytes(data)
    results = []
    for block_bytes in (1, 50, 1 << 22):
        try:
            results.append(count_with_block_size(block_bytes, path, by="score", missing="drop"))
        except ValueError as error:
            assert str(error).isprintable(), (data, error)
            results.append(None)
    assert results[0] == results[1] == results[2], data
    if results[0] is None:
        return False
    total = results[0].total()
    if total.rows + total.dropped and path.suffix.startswith(".json"):
        assert total.rows + total.dropped == count_json_rows(data), data
    elif total.rows and path.name == "plain.csv" and b'\\"' not in data:
        assert total.rows + total.dropped == count_csv_rows(data), data
    return True


def fuzz_parsers(directory, seeds):
    """Check one mutation of each corpus file for each seed, and return how many were accepted."""
    return sum(
        check_input(directory / name, mutate_bytes(data, random.Random(f"{name} {seed}")))
        for seed in seeds
        for name, data in CORPUS.items()
    )


if __name__ == "__main__":
    deadline, first_seed = time.monotonic() + float(sys.argv[1]), random.getrandbits(32)
    seeds = itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(first_seed))
    with tempfile.TemporaryDirectory() as directory:
        print(
            f"{fuzz_parsers(Path(directory), seeds):,} mutations were accepted and read correctly"
        )
