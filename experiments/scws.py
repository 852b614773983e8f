"""Similarity in context on SCWS: Tables 1a and 1b of White et al."""

from collections.abc import Iterator
import functools
import itertools

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import harness
from experiments.lib import measures
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax import api
from refit_jax.core.similarity import MEASURES
from refit_jax.evaluation import statistics

# (model, smoothing, prior): AvgSimC and RefittedSim, on the paper's own corpus.
PAPER_SCORES = {
  ("AdaGram", "geometric", True): (53.8, 64.8),
  ("AdaGram", "geometric", False): (36.1, 65.0),
  ("AdaGram", "none", True): (43.8, 47.8),
  ("AdaGram", "none", False): (20.7, 24.1),
  ("Greedy", "geometric", False): (23.6, 49.7),
  ("Greedy", "none", False): (22.2, 40.7),
}
CITED_SCORES = (
  ("Huang et al. 2012", "AvgSimC", 65.7),
  ("Huang et al. 2012, pruned tf-idf", "AvgSimC", 60.5),
  ("Chen et al. 2014", "AvgSimC", 68.9),
  ("Tian et al. 2014", "AvgSimC", 65.4),
  ("Tian et al. 2014", "MaxSim", 65.6),
  ("Iacobacci et al. 2015", "Min Tanimoto", 58.9),
  ("Iacobacci et al. 2015", "Weighted Tanimoto", 62.4),
)
TITLES = {
  "avgsimc_paper": "AvgSimC, Eq. 5",
  "avgsimc": "AvgSimC",
  "refitted": "RefittedSim",
  "avgsim": "AvgSim",
  "maxsim": "MaxSim",
  "maxsimc": "MaxSimC",
}
# Each claim's baseline: its measure and smoothing.
_CLAIMS = {
  "Smoothing helps RefittedSim": ("refitted", "none"),
  "RefittedSim beats AvgSimC": ("avgsimc", "geometric"),
  "RefittedSim beats Eq. 5": ("avgsimc_paper", "geometric"),
}


class Evaluator:
  """Computes one model's rows of each table."""

  def __init__(
    self,
    named: measures.NamedModel,
    window: int,
    workdir: Workdir,
    data: Sources,
  ):
    self.name, self.model, self._cache_key = named
    self.pairs, self._window, self._workdir = data.load_scws(), window, workdir
    self._has_prior = not self.name.startswith("Greedy")

  def compute_similarities(
    self, model: api.Model, measure: str = "refitted"
  ) -> measures.Similarities:
    compute = functools.partial(
      measures.compute_similarities, model, self.pairs, measure
    )
    key = (self._cache_key, measure, model.sense_model.options)
    return self._workdir.compute_cached("similarities", key, compute)

  def _compute_paper_similarities(
    self, measure: str, smoothing: str = "geometric", prior: bool = True
  ) -> measures.Similarities:
    model = measures.apply_paper_options(
      self.model,
      window=self._window,
      smoothing=smoothing,
      prior=prior and self._has_prior,
    )
    return self.compute_similarities(model, measure)

  def compare_smoothing(self) -> Iterator[Row]:
    priors = (True, False) if self._has_prior else (False,)
    for smoothing, prior in itertools.product(
      ("geometric", "none", "likelihood"), priors
    ):
      if smoothing == "likelihood" and not prior:
        continue  # with a uniform prior, this is geometric smoothing
      row: Row = {"Model": self.name, "Smoothing": smoothing, "Prior": prior}
      for measure in ("avgsimc_paper", "avgsimc", "refitted"):
        values = self._compute_paper_similarities(measure, smoothing, prior)
        row[TITLES[measure]] = measures.score_scws(values, self.pairs)
      if published := PAPER_SCORES.get((self.name, smoothing, prior)):
        row["Paper: Eq. 5 / RefittedSim"] = "{} / {}".format(*published)
      yield row

  def check_claims(self) -> Iterator[Row]:
    values = self._compute_paper_similarities("refitted")
    is_known = measures.compute_known_mask(values)
    for claim, baseline in _CLAIMS.items():
      baseline_values = self._compute_paper_similarities(*baseline)
      gain, p_value = statistics.compare_paired(
        measures.create_correlation_statistic(values, self.pairs, is_known),
        measures.create_correlation_statistic(
          baseline_values, self.pairs, is_known
        ),
        measures.get_pair_clusters(self.pairs, is_known),
      )
      yield {
        "Model": self.name,
        "Claim": claim,
        "Gain": gain,
        "p": f"{p_value:.3f}",
        "Holds": "yes"
        if gain.low > 0
        else "no"
        if gain.high < 0
        else "unclear",
      }

  def score_stored_options(self) -> Iterator[Row]:
    values = self.compute_similarities(self.model)
    is_known = measures.compute_known_mask(values)
    is_tuning = np.array([pair.is_tuning for pair in self.pairs])
    subsets = {
      "Known pairs": (values, is_known),
      "Known, tuning fifth": (values, is_known & is_tuning),
      "Known, the rest": (values, is_known & ~is_tuning),
      "All pairs": (values, np.ones_like(is_known)),
    }
    if not is_known.all():
      guessed = self.compute_similarities(
        self.model.with_options(guess_unknown=True)
      )
      subsets["All, guessing"] = (guessed, np.ones_like(is_known))
      subsets["The rest, guessing"] = (guessed, ~is_tuning)
    scores = {
      title: measures.score_scws(v, self.pairs, mask)
      for title, (v, mask) in subsets.items()
    }
    unknown = f"{(~is_known).sum()} of {len(is_known)}"
    yield {"Model": self.name, "Unknown pairs": unknown, **scores}

  def compare_measures(self) -> Iterator[Row]:
    for measure in MEASURES:
      values = self._compute_paper_similarities(measure)
      yield {
        "System": self.name,
        "Measure": TITLES[measure],
        "Spearman": measures.score_scws(values, self.pairs),
        "Source": "measured",
      }


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  evaluators = [
    Evaluator(named, config.window, workdir, data)
    for named in measures.load_named_models(config, data)
  ]
  methods = {
    "Table 1a: Spearman on known pairs": Evaluator.compare_smoothing,
    "The paper's claims": Evaluator.check_claims,
    "RefittedSim with the model's own options": Evaluator.score_stored_options,
    "Table 1b": Evaluator.compare_measures,
  }
  tables = {
    title: [row for evaluator in evaluators for row in method(evaluator)]
    for title, method in methods.items()
  }
  tables["Table 1b"] += [
    {"System": system, "Measure": measure, "Spearman": score, "Source": "cited"}
    for system, measure, score in CITED_SCORES
  ]
  with workdir.open_plot("refitted_sim", len(evaluators)) as axes:
    for evaluator, axis in zip(evaluators, axes, strict=True):
      pairs, values = (
        evaluator.pairs,
        evaluator.compute_similarities(evaluator.model),
      )
      axis.scatter([pair.rating for pair in pairs], np.array(values, float), 4)
      axis.set(title=evaluator.name, xlabel="Mean rating", ylabel="RefittedSim")
      lines = (
        f"{p.id}\t{value}\n" for p, value in zip(pairs, values, strict=True)
      )
      workdir.write_file(f"predictions/{evaluator.name}.tsv", "".join(lines))
  workdir.write_report(tables)


if __name__ == "__main__":
  harness.main("scws", run_experiment)
