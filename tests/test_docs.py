"""The manual's examples run, and print what it says."""

import re
import shlex

import pytest

from refit_jax.formats import registry
from tests import conftest


def extract_blocks(page, language):
  text = (conftest.ROOT / page).read_text("utf-8")
  blocks = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
  assert blocks
  return blocks


def add_assertions(code):
  """A comment that is a quoted string becomes an assertion."""
  text, count = re.subn(
    r"(?m)^(.+)  # ('.*')$", r"assert \1 == \2", "\n".join(code)
  )
  assert count, "the examples show no value to check"
  return text


@pytest.fixture(autouse=True)
def enter_temporary_clone(tmp_path, monkeypatch):
  (tmp_path / "examples").symlink_to(conftest.ROOT / "examples")
  monkeypatch.chdir(tmp_path)


def test_the_readme_shows_real_output(cli):
  for example in extract_blocks("README.md", "console")[0].split("$ refit ")[
    1:
  ]:
    command, _, expected = example.partition("\n")
    assert cli(*shlex.split(command)).out == expected


def test_the_listed_commands_run(cli):
  for line in extract_blocks("docs/commands.md", "sh")[0].splitlines():
    assert cli(*shlex.split(line)[1:]).error is None, line


def test_the_readmes_python_gives_the_values_in_its_comments():
  exec(add_assertions(extract_blocks("README.md", "python")), {})


def test_the_api_pages_examples_run():
  names = {}
  exec("\n".join(extract_blocks("docs/api.md", "python")), names)
  assert names["model"].dim == 100


def list_anchors(page):
  headings = re.findall(r"(?m)^#+ (.+)$", page.read_text("utf-8"))
  return {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_link_targets_exist():
  for page in [*conftest.ROOT.glob("*.md"), *conftest.ROOT.glob("docs/*.md")]:
    for link in re.findall(r"\]\(([^)]+)", page.read_text("utf-8")):
      name, _, anchor = link.partition("#")
      target = page.parent / name if name else page
      assert target.exists(), (page, link)
      assert not anchor or anchor in list_anchors(target), (page, link)


def test_the_tutorial_runs_and_shows_real_output(cli, tmp_path):
  for example in "".join(extract_blocks("docs/tutorial.md", "console")).split(
    "$ refit "
  )[1:]:
    command, _, expected = example.partition("\n")
    result = cli(*shlex.split(command))
    assert result.error is None, command
    printed = [line.rstrip() for line in result.out.splitlines()]
    assert all(
      line in printed
      for line in expected.splitlines()
      if line not in ("", "...")
    ), command
  assert (tmp_path / "bank.png").stat().st_size


def test_the_custom_model_example_works_in_every_command(
  cli, tmp_path, monkeypatch
):
  monkeypatch.setattr(registry, "MODEL_TYPES", dict(registry.MODEL_TYPES))
  monkeypatch.syspath_prepend(conftest.ROOT)
  names = {}
  exec(add_assertions(extract_blocks("docs/architecture.md", "python")), names)
  names["model"].save("cues")
  (tmp_path / "text").write_text("money in the bank\nthe river shore\n")
  for command in (
    'neighbors "a river [bank]"',
    'disambiguate --inventory=examples/senses.tsv "a river [bank]"',
    'same --inventory=examples/senses.tsv "a river [bank]" "money [bank]"',
    "index --corpus=text --output=index",
  ):
    assert cli(*shlex.split(command), "--model=cues").error is None, command
  best, _ = cli("search", "--index=index", "river [bank]", "--json").rows
  assert best["word"] == "shore"
