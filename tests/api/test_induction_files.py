"""Drives the HTML report in Chromium."""

import os
import shutil

import pytest

import refit_jax
from tests.api.test_semantic_change import EARLY
from tests.api.test_semantic_change import LATE

MARKUP = "</script><!--<img src=x onerror=\"document.title='x'\"> &amp;"
FLAGS = (
  *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
  *("--disable-background-networking", "--disable-component-update"),
  *("--disable-sync", "--window-size=1300,900"),
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
  webdriver = pytest.importorskip("selenium.webdriver")
  executable, driver = map(shutil.which, ("chromium", "chromedriver"))
  if not (executable and driver):
    pytest.skip("needs chromium and chromedriver on PATH")
  options = webdriver.ChromeOptions()
  options.binary_location = executable
  options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
  is_root = hasattr(os, "geteuid") and os.geteuid() == 0
  profile = f"--user-data-dir={tmp_path_factory.mktemp('browser')}"
  for flag in (*FLAGS, profile, *["--no-sandbox"] * is_root):
    options.add_argument(flag)
  with webdriver.Chrome(options, webdriver.ChromeService(driver)) as instance:
    yield instance


def select_all(browser, selector):
  return browser.find_elements("css selector", selector)


def get_text(browser, selector):
  return select_all(browser, selector)[0].text


def test_change_report_filters_lines_and_keeps_markup_as_text(
  browser, tmp_path
):
  rows = refit_jax.detect_semantic_change(
    EARLY,
    [f"{LATE[0]} {MARKUP}", *LATE[1:]],
    include_lemmas=["bass", "bank", MARKUP],
    corpus_ids=["<b>old", "1"],
  )
  refit_jax.write_report(rows, path := tmp_path / "report.html")
  browser.get(path.as_uri())
  bank, bass, absent = select_all(browser, "#words button")
  assert (bank.text, bass.text, absent.text) == ("bank", "bass", MARKUP.lower())
  assert len(select_all(browser, "#projection circle")) == 70
  assert "75%" in get_text(browser, "#proportions")
  assert MARKUP in get_text(browser, "#lines")

  select_all(browser, "#senses button")[1].click()
  assert len(select_all(browser, "#lines tr")) == 30
  assert "river" not in get_text(browser, "#lines")
  select_all(browser, "#sense-filter option")[1].click()
  assert len(select_all(browser, "#lines tr")) == 40
  _, old, new = select_all(browser, "#corpus-filter option")
  assert old.text == "<b>old"
  new.click()
  assert len(select_all(browser, "#lines tr")) == 10
  select_all(browser, "#text-filter")[0].send_keys("<IMG")
  assert len(select_all(browser, "#lines tr")) == 1
  assert not select_all(browser, "img") and browser.title == "Change of meaning"

  bass.click()
  assert "One sense in 60 occurrences" in get_text(browser, "#summary")
  absent.click()
  assert "too few" in get_text(browser, "#summary")
  assert not select_all(browser, "#lines")[0].is_displayed()
  assert browser.get_log("browser") == []


def test_induction_report_names_the_senses(browser, cli, tmp_path):
  (corpus := tmp_path / "corpus.txt").write_text("\n\n".join(LATE))
  path = tmp_path / "report.html"
  cli("induce", "bank", f"--corpus={corpus}", f"--report={path}")
  browser.get(path.as_uri())
  assert "nearest: bank.n.01" in select_all(browser, "#senses button")[1].text
  assert "corpus.txt:1\n" in get_text(browser, "#lines") + "\n"
  script = "return performance.getEntriesByType('resource')"
  assert browser.execute_script(script) == browser.get_log("browser") == []
