import gzip
import io

import numpy as np
import pytest

from refit_jax import RefitError
from refit_jax.formats import word2vec
from refit_jax.formats import word2vec_binary

VECTORS = np.random.default_rng(0).normal(size=(4, 10)).astype(np.float32)
KEYS = [b"bank", b"new york", b"a b c", "берег".encode()]


def encode_binary(keys, vectors=VECTORS, dtype="<f4", end=b"\n"):
  return b"%d %d\n" % vectors.shape + b"".join(
    key + b" " + vector.astype(dtype).tobytes() + end
    for key, vector in zip(keys, vectors, strict=True)
  )


def encode_text(keys, vectors=VECTORS, header=True):
  return (b"%d %d\n" % vectors.shape) * header + b"".join(
    b" ".join([key, *(b"%.9g" % value for value in vector)]) + b" \n"
    for key, vector in zip(keys, vectors, strict=True)
  )


ENCODERS = {
  "a.vec": encode_text,
  "text.w2v": encode_text,
  "glove.txt": lambda keys: encode_text(keys, header=False),
  "tabs.tsv": lambda keys: encode_text(keys, header=False).replace(b" ", b"\t"),
  "crlf.txt": lambda keys: (
    b"\xef\xbb\xbf" + encode_text(keys).replace(b"\n", b"\r\n")
  ),
  "a.vec.gz": lambda keys: gzip.compress(encode_text(keys)),
  "a.BIN": encode_binary,
  "a.w2v": encode_binary,
  "gensim.bin": lambda keys: encode_binary(keys, end=b""),
  "a.w2v.gz": lambda keys: gzip.compress(encode_binary(keys)),
}


@pytest.fixture
def read_content(tmp_path):
  def write_and_read(name, content, encoding="utf-8"):
    (tmp_path / name).write_bytes(content)
    return dict(word2vec.read_rows(tmp_path / name, encoding))

  return write_and_read


@pytest.mark.parametrize("name", ENCODERS)
def test_every_layout_is_read_with_spaces_in_keys(read_content, caplog, name):
  rows = read_content(name, ENCODERS[name](KEYS))
  assert list(rows) == [key.decode() for key in KEYS] and not caplog.text
  np.testing.assert_array_equal(list(rows.values()), VECTORS)


@pytest.mark.parametrize("name", ENCODERS)
def test_skips_and_counts_a_key_truncated_inside_a_character(
  read_content, caplog, name
):
  content = ENCODERS[name]([b"a", "берег".encode()[:-1], b"b", b"c"])
  rows = read_content(name, content)
  assert "skipped 1 row whose key is not valid utf-8" in caplog.text
  assert list(rows) == ["a", "b", "c"]
  np.testing.assert_array_equal(list(rows.values()), VECTORS[[0, 2, 3]])


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_binary_vectors_may_contain_space_bytes(end):
  vectors = np.random.default_rng(1).normal(size=(6000, 50)).astype(np.float32)
  keys = [b"k%d" % i + (b" " + b"x" * (i % 9)) * (i % 3) for i in range(6000)]
  stream = io.BytesIO(encode_binary(keys, vectors, end=end))
  actual_keys, actual = zip(*word2vec_binary.read_rows(stream), strict=True)
  assert list(actual_keys) == keys
  np.testing.assert_array_equal(actual, vectors)


def test_headerless_first_key_may_end_in_a_number(read_content):
  content = encode_text([b"route 66", b"a", b"b", b"c"], header=False)
  np.testing.assert_array_equal(
    read_content("a.txt", content)["route 66"], VECTORS[0]
  )


@pytest.mark.parametrize("row", [b"b 0.5", b"b 0.5 0.5 0.5", b"b 0.5 x"])
def test_malformed_rows_are_counted_or_rejected_if_half(
  read_content, caplog, row
):
  assert list(read_content("a", b"a 0.1 0.2\n%s\nc 1 2\n" % row)) == ["a", "c"]
  assert "skipped 1 row without" in caplog.text and "line 2" in caplog.text
  with pytest.raises(RefitError, match="line 2"):
    read_content("a", b"a 0.1 0.2\n%s\n" % row)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_text_obeys_encoding(read_content, encoding):
  content = "2 2\ncafés 1 2\nbank 3 4\n".encode(encoding)
  assert read_content("a.vec", content, encoding)["cafés"].tolist() == [1, 2]


@pytest.mark.parametrize(
  ("name", "content", "message"),
  [
    ("a.bin", encode_text(KEYS), "is text"),
    ("a.BIN", encode_text(KEYS, header=False), "is text"),
    ("a.bin", encode_binary(KEYS, dtype="<f8"), "float64"),
    ("a.bin", encode_binary(KEYS, dtype="<f8", end=b""), "float64"),
    ("a.bin", encode_binary([b"a"], np.array([[3, 4]]), "<f8"), "float64"),
    ("a.bin", encode_binary(KEYS, dtype="<f2"), "float16"),
    ("a.bin", encode_binary(KEYS)[:-9], "truncated"),
    ("a.bin", b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText"),
    ("a.bin.xz", b"1 2\nnot compressed", "Cannot read"),
    ("a.txt", encode_text(KEYS, header=False)[:-40], "truncated at line 4"),
    ("a.vec", b"3 2\na 1 2\n", "header says 3"),
    ("a.vec", b"2 2\nbank 1 2\ncaf\xe9s 1 2\n", "line 3.*--encoding"),
    ("a.vec", b"1 2\nbank nan 1\n", "not finite"),
    ("a.bin", b"1 1\nbank " + np.float32("inf").tobytes(), "not finite"),
  ],
  ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_cause(tmp_path, name, content, message):
  (tmp_path / name).write_bytes(content)
  with pytest.raises(RefitError, match=message):
    word2vec.read_vectors(tmp_path / name, {"bank"})


def test_exact_spelling_wins(tmp_path):
  keys = [
    "Turkey",
    "turkey",
    "TURKEY",
    "Paris",
    "PARIS",
    "New_York",
    "new york",
  ]
  keys += [r"ice\x20cream"]
  lines = [f"{key} {index} 0.5\n" for index, key in enumerate(keys)]
  (tmp_path / "a").write_text("".join(lines))
  expected = {"turkey": 1, "paris": 3, "new_york": 6, "ice_cream": 7}
  actual = word2vec.read_vectors(tmp_path / "a", expected)
  assert {lemma: vector[0] for lemma, vector in actual.items()} == expected
