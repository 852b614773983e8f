"""The commands of docs/languages.md run, and find the words that it names."""

import shlex

from tests import conftest
from tests import test_docs
from tests.lexicon import samples


def test_documented_commands_annotate_raw_text(
  cli, refit, tmp_path, monkeypatch
):
  (tmp_path / "examples").symlink_to(conftest.ROOT / "examples")
  monkeypatch.chdir(tmp_path)
  samples.mark_multilingual(refit).save("multilingual")
  commands = "".join(test_docs.extract_blocks("docs/languages.md", "sh"))
  italian, chinese, (similarity,), (same,) = (
    cli(*shlex.split(line)[1:], "--json").rows for line in commands.splitlines()
  )
  lemmas = ["pescatore", "mangiare", "pesca", "riva", "fiume"]
  assert [row["lemma"] for row in italian] == lemmas
  assert [row["word"] for row in chinese] == ["银行", "钱", "苹果"]
  assert chinese[0]["ili"] == samples.BANK_ILI
  assert -1 <= similarity["similarity"] <= 1
  assert same["sense2"] == samples.SHORE
