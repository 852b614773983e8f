import pathlib
import subprocess
import sys

import pytest

from refit_jax import RefitError
from refit_jax.text import listing


@pytest.fixture
def root(tmp_path):
  (tmp_path / "corpus/inner").mkdir(parents=True)
  for name in ("corpus/a.txt", "corpus/inner/b.txt", "outside.txt"):
    (tmp_path / name).write_text("The river bank.\n")
  return tmp_path / "corpus"


def list_names(root, pattern=""):
  return [str(p.relative_to(root)) for p in listing.list_files(root / pattern)]


@pytest.mark.parametrize("pattern", ["", "**/*.txt"])
def test_each_file_is_listed_once(root, pattern):
  links = {"again": "inner", "inner/up": "..", "up": "..", "0.txt": "a.txt"}
  for name, target in (links | {"loop": "loop"}).items():
    (root / name).symlink_to(target)
  assert list_names(root, pattern) == ["a.txt", "inner/b.txt"]


def test_files_that_are_not_text_are_skipped_and_named(root, caplog):
  names = (".DS_Store", "photo.JPG", "blob", "dataset_info.json")
  for name in names:
    (root / name).write_bytes(b"\0\0\0\1Bud1" + bytes(range(256)))
  assert list_names(root) == ["a.txt", "inner/b.txt"]
  assert all(name in caplog.text for name in names)


def test_an_unreadable_directory_is_an_error(root, monkeypatch):
  iterdir = pathlib.Path.iterdir

  def deny_inner(path):  # file modes do not restrict the superuser
    if path.name == "inner":
      raise PermissionError(13, "Permission denied", str(path))
    return iterdir(path)

  monkeypatch.setattr(pathlib.Path, "iterdir", deny_inner)
  with pytest.raises(RefitError, match="inner: Permission denied"):
    listing.list_files(root)


@pytest.mark.parametrize("redirection", ["> z.txt 2> y.txt", "| tee -a z.txt"])
def test_own_output_is_not_listed(root, redirection):
  (root / "z.txt").write_text("earlier\n")
  program = (
    "from refit_jax.text import listing; print(*listing.list_files('.'))"
  )
  subprocess.run(
    f'"{sys.executable}" -c "{program}" {redirection}',
    shell=True,
    cwd=root,
    check=True,
  )
  assert (root / "z.txt").read_text().splitlines()[-1] == "a.txt inner/b.txt"
