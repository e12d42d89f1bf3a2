"""What `predictctl predict` reads, seen through models that give their input back."""

import gzip
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TABLE = np.array([[0.5, -1.25, 3], [1234.5, 0.125, -7]])
DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(*arrays, save=np.savez, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_of_any_type_is_read_big_endian_and_in_fortran_order(served, write, dtype):
    array = np.random.default_rng(0).integers(-99, 99, (5, 2, 3)).clip(0 if dtype[0] in "bu" else None).astype(dtype)
    stored = np.asfortranarray(array.astype(array.dtype.newbyteorder(">")))
    assert_array_equal(served.echo("image", write("x.npy", npy(stored))), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_of_any_version_is_known_by_its_content(served, write, version):
    assert_array_equal(served.echo("table", write("mesure d'été.CSV", npy(TABLE, version))), TABLE)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_gives_the_array_named_after_the_input_or_its_only_one(served, write, save):
    assert_array_equal(served.echo("table", write("x.npz", npz(a=-TABLE, x=TABLE, xx=-TABLE, save=save))), TABLE)
    assert_array_equal(served.echo("table", write("x.npz", npz(TABLE.T.copy().T, save=save))), TABLE)


def test_npz_of_one_input_is_not_taken_for_another(served, write):
    path = write("b.npz", npz(b=[True]))
    assert 'no array "z/a", only "b"' in served.fail("predict", "pair", path, path)


@pytest.mark.parametrize("name", ["x.csv", "x.JSON", "x.npy", "relevé du jour"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_is_known_by_its_content(served, write, name, encoding):
    for text in json.dumps(TABLE.tolist()), "é\tb\tc\r\n0.5\t-1.25\t3\r\n1234.5\t0.125\t-7\r\n":
        assert_array_equal(served.echo("table", write(name, f"\ufeff{text}".encode(encoding))), TABLE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(TABLE)[:-1], "takes 48 bytes, but the file has 47"),
        (npy(TABLE) * 2, "one array to each file"),
        (npy(TABLE)[:40], "header is damaged"),
        (npy(TABLE).replace(b"(2, 3)", b"(-2,3)"), "header is damaged"),
        (npy(TABLE).replace(b"(2, 3), }" + b" " * 20, b"(4294967296, 4294967296, 8),}"), "header is damaged"),
        (npy(TABLE.astype(complex)), "'<c16'"),
        (npy(np.zeros(2, [("a", "f4")])), "named fields"),
        (npy(np.zeros((1,) * 9)), "limit of 8 axes"),
        (npy(np.zeros(3)), "[3], expected [N, ?]"),
        (gzip.compress(npy(TABLE), mtime=0), "or with numpy.save()"),
        (npz(a=TABLE, b=TABLE), 'no array "x", only "a", "b"'),
        (npz(TABLE)[:-30], "cannot read the archive"),
        (npz(TABLE).replace(TABLE.tobytes(), (TABLE + 1).tobytes()), "CRC error"),
        (npz(TABLE).replace(b".npy", b".xml"), "such as a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_npy_is_refused_with_its_cause(served, write, content, cause):
    assert cause in served.fail("predict", "table", write("x.npy", content))


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1.25,3\n1234.5,0.125,-7",
        "\ufeff0.5,-1.25,3\r\n1234.5,0.125,-7\r\n",
        "0.5,-1.25,3\r1234.5,0.125,-7\r",
        'Trials of 2027; second try\n\n"a, b","c\nd",e\n-,m,s\n0.5, -1.25, +3\n,,\n\n"1234.5",125E-3,-07,\n\n',
        "sep=;\na;b;c\n0,5;-1,25;3\n1234,5;0,125;-7\n",
        "a\tb\tc\n0.5\t-1.25\t3\n1234.5\t0.125\t-7\n",
        "# 3 columns\n 5.0e-01  -1.25e+00 3\n1.2345e+03 1.25e-01   -7\n# the end, 2 rows\n",
        ",a,b,c\n0,0.5,-1.25,3\n1,1234.5,0.125,-7\n",
        ",0,1,2\nfirst,0.5,-1.25,3\nsecond,1234.5,0.125,-7\n",
        "[m],[s],[kg]\n0.5\xa0,\u22121.25,3\n1234.5,\xa00.125,\u22127\n",
        '2027-01-02 run\n# the "best" one\nPM2.5,x[1],速度1\n0.5,-1.25,3\n1234.5,0.125,-7\n',
        "Rate of 0.001\n0.5,-1.25,3\n1234.5,0.125,-7\n",
        "Title\n,0,1,2\n0,0.5,-1.25,3\n1,1234.5,0.125,-7\n",
    ],
    ids=[
        "plain",
        "windows",
        "mac",
        "untidy",
        "european",
        "tabs",
        "savetxt",
        "pandas",
        "pandas-unnamed",
        "typeset",
        "dated",
        "numbered",
        "titled-pandas",
    ],
)
def test_csv_as_people_save_it_gives_the_same_numbers(served, write, text):
    assert_array_equal(served.echo("table", write("x.csv", text)), TABLE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\r\n\r\n3,x\r\n", 'line 3, column 2: "x" is not a number'),
        ("1,x\n3,4\n", 'line 1: "x" in column 2 is not a number'),
        ("1.o\n2\n", '"1.o" in column 1 is not a number'),
        ("a\nN/A\n2\n", '"N/A" in column 1 is not a number; write nan'),
        ('1,2\n"1,234.5",3\n', "no thousands separators"),
        ("1,,3\n", "a cell is empty"),
        (",2\n3,4\n", "a cell is empty"),
        ("a,b\n1,\n", "a cell is empty"),
        ("1,2\n3\n", "line 2: it has 1 numbers, but line 1 has 2"),
        ("1,200;3\n4;5\n", "separate thousands"),
        ("1.200;3\n4;5\n", "separate thousands"),
        ("1.200;3,5\n", "different decimal marks"),
        ("0,1,2\n0.5,1,2\n", "columns' names"),
        ("Title\n0,1,2\n0.5,1,2\n", "columns' names"),
        ("\u20130.5\n2\n", "line 1"),
        ("\u200b0.5\n2\n", "line 1"),
        ("\uff15\n2\n", "line 1"),
        ("a,b\ntensor(1),tensor(2)\n3,4\n", 'line 2: "tensor(1)" in column 1 is not a number'),
        ("1,000,2,000\n", "rest of a number"),
        ("speed\n0,05\n1,25\n", "rest of a number"),
        (",Run 7\n0.5,0.25,1.5\n", "an index or data"),
        (",0,1\n,5,6\n", "an index or data"),
        ("x2,x1\n1,2\n", "line 1: its names are numbered out of order, from name 2 on"),
        ("Title\n,obs[0],obs[2],obs[1]\n,m,m,m\n0,1,2,3\n", "line 2: its names are numbered out of order"),
        (",".join(sorted(f"f_{i}" for i in range(11))) + "\n" + "1.5," * 10 + "1\n", "from name 4 on"),
        ("1e999\n", "not a number"),
        ('1,"2\n', "never closed"),
        ("a,b\n", "no row of numbers"),
        (",a,b\n0,1,2\n1,,\n2,3,4\n", "line 3: a cell is empty"),
        ('a\n""\n1\n2\n', "line 2: a cell is empty"),
        ("1,2".encode("utf-16-le"), "UTF-16 without a byte-order mark"),
    ],
)
def test_bad_or_ambiguous_csv_is_refused_with_its_cause(served, write, text, cause):
    assert cause in served.fail("predict", "table", write("x.csv", text))


@pytest.mark.parametrize("header", ["x_0,x_1,x_2", "mean5,mean20,mean10", "y2,x1,x3", "x,x,x"])
def test_csv_names_that_fit_the_positions_are_skipped(served, write, header):
    assert_array_equal(served.echo("table", write("x.csv", f"{header}\n0.5,-1.25,3\n1234.5,0.125,-7\n")), TABLE)


@pytest.mark.parametrize("text", ["b\n1\n0\n", "B_0\n1\n0\n", "b,z/a\n1,0\n", "b\nunits\n1\n0\n"])
def test_csv_that_names_one_input_is_not_taken_for_another(served, write, text):
    other = write("other.csv", "0\n1\n")
    assert 'line 1: it names the model\'s input "b"' in served.fail("predict", "pair", write("x.csv", text), other)


def test_csv_may_name_its_own_input(served, write):
    served(
        "predict", "pair", write("a.csv", "z/a\n7\n"), write("b.csv", "b\n1\n"), "--output", served.scratch / "o.npz"
    )
    with np.load(served.scratch / "o.npz") as saved:
        assert [array.tolist() for array in saved.values()] == [[7], [True]]


def test_json_is_read_from_a_literal_a_file_and_standard_input(served, write):
    values = [[1, -2.5e7, True], [np.nan, np.inf, -np.inf]]
    assert_array_equal(served.echo("table", json.dumps(values)), values)
    assert_array_equal(served.echo("table", write("x.JSON", "\ufeff" + json.dumps(values, indent=2))), values)
    assert_array_equal(served.echo("table", "[[1, .5,], [True, nan],]"), [[1, 0.5], [1, np.nan]])
    assert_array_equal(served.echo("table", "-", input=json.dumps(values)), values)


def test_integers_stay_exact(served, write):
    values = [-(2**63), 2**63 - 1, 2**53 + 1]
    assert served.echo("ids", json.dumps([*values, 2.0])).tolist() == [*values, 2]
    assert served.echo("ids", write("x.csv", ",".join(map(str, [*values, 2.0])))).tolist() == [*values, 2]


@pytest.mark.parametrize(
    ("model", "text", "cause"),
    [
        ("table", "[[1, 2], [3]]", "column 10: found a list of 1, expected a list of 2"),
        ("table", "[[1, null]]", 'column 6: found "null"'),
        ("table", "[1, [2]]", "column 5: found a list"),
        ("table", '[1,\n "2"]', "line 2, column 2: found a string"),
        ("table", '{"x": 1}', "found an object"),
        ("table", "[1]\n[2]", "put all the rows in one list"),
        ("table", "[[1], 2]", "expected a list"),
        ("table", "[[], [1]]", "expected a list of 0"),
        ("table", "[1,, 2]", 'found ","'),
        ("table", "[1 2]", "expected a comma"),
        ("table", "[1, 2", "cut short"),
        ("table", "[1,000]", "no thousands separators"),
        ("table", "[1-2]", 'found "1-2"'),
        ("table", "[1e999]", "fits 64 bits"),
        ("ids", "[100000000000000000000]", "int64 cannot hold"),
        ("table", "[" * 1000, "deeper than the limit of 8"),
        ("table", "1,2", "needs brackets"),
        ("image", "[1, 2, 3, 4, 5, 1e39]", "column 17: float32 cannot hold"),
        ("image", "[[1, 2], [3, 4], [5, 6]]", "[3, 2], expected [N, 2, 3]"),
        ("ids", "[0.5]", "int64 cannot hold the value 0.5"),
        ("ids", "[9223372036854775808]", "int64 cannot hold"),
        ("ids", "[9007199254740993.0]", "not exact"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_is_refused_with_its_cause(served, model, text, cause):
    assert cause in served.fail("predict", model, text)


@pytest.mark.parametrize(
    ("model", "written", "meant"),
    [
        ("image", (2, 3), (1, 2, 3)),
        ("image", (6,), (1, 2, 3)),
        ("image", (6, 1), (1, 2, 3)),
        ("image", (2, 6), (2, 2, 3)),
        ("sequence", (5, 3), (1, 5, 3)),
        ("table", (4,), (1, 4)),
        ("ids", (4, 1), (4,)),
        ("ids", (), (1,)),
        ("state", (6,), (2, 1, 3)),
    ],
)
def test_text_may_lack_the_batch_axis_or_be_flat(served, model, written, meant):
    values = np.arange(np.prod(written, dtype=int))
    got = served.echo(model, json.dumps(values.reshape(written).tolist()))
    assert got.shape == meant
    assert_array_equal(got.ravel(), values)


def test_input_past_the_limit_is_refused(served, tmp_path):
    with open(tmp_path / "x.npy", "wb") as file:
        file.truncate(2**30 + 1)
    assert "limit of 1024 MiB" in served.fail("predict", "table", tmp_path / "x.npy")


def test_output_never_replaces_the_archive_that_is_the_input(served, write):
    path = write("x.npz", npz(TABLE))
    with open(path) as file:
        for source in path, f"x={path}", "-":
            assert "overwrite" in served.fail("predict", "table", source, "--output", path, status=2, stdin=file)
    assert_array_equal(np.load(path)["arr_0"], TABLE)
