"""Small files in each format, behind the byte that inputs_fuzz.c reads first."""

import io
import json
import sys
from pathlib import Path

import numpy as np

FLOAT32, INT64, FLOAT64, IMAGE, NAMED_CSV, ANY_RANK, SAVED_RESULT = 1, 7, 11, 32, 64, 128, 255
TABLE = np.array([[0.5, -1.25, 3], [1234.5, 1e-30, -7]])
TEXTS = [
    json.dumps(TABLE.tolist()),
    "[[[1, 2], [true, NaN]], [[-Infinity, 9007199254740993], [0, -0.0]]]",
    "-1.2345678901234567e-8",
    'Title\n\n"a, b",c\n-,m\n0.5, +3\n,\n"1",125E-3,\n',
    "sep=;\r\na;b;c\r\n0,5;\u22121,25;3\r\n1,200;0,125;-7\r\n",
    ",0,1,2\nfirst,1,0,1\nsecond,0,0,1\n",
    "# note\n 1 2\t3\n4 5\t6\n# end\n",
]


def saved(save, *arrays, **options):
    file = io.BytesIO()
    save(file, *arrays, **options)
    return file.getvalue()


def seeds():
    for text in TEXTS:
        for choice in FLOAT32 | IMAGE, INT64 | NAMED_CSV | ANY_RANK, FLOAT64 | ANY_RANK:
            yield choice, text.encode()
    yield FLOAT32, TEXTS[4].encode("utf-16")
    for dtype in "?", "u1", ">i2", "<f2", ">f4", "<u8":
        yield FLOAT32, saved(np.save, np.asfortranarray(np.arange(12).reshape(2, 3, 2).astype(dtype)))
    yield FLOAT32, saved(np.lib.format.write_array, TABLE, version=(2, 0))
    yield FLOAT32, saved(np.savez, a=TABLE[0], x=TABLE)
    yield FLOAT32, saved(np.savez_compressed, TABLE)
    yield SAVED_RESULT, (Path(__file__).parents[2] / "loadtest/version_1.json").read_bytes()


for number, (choice, content) in enumerate(seeds()):
    Path(sys.argv[1], str(number)).write_bytes(bytes([choice]) + content)
