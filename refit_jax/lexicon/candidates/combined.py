"""Finds candidates in a wordnet and in a user's lexicon at once."""

from collections.abc import Sequence
import dataclasses
import functools

from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates import tagging
from refit_jax.lexicon.candidates.generation import PosGroup
from refit_jax.lexicon.candidates.headwords import HeadwordCandidates
from refit_jax.lexicon.candidates.multilingual import WordNetCandidates
from refit_jax.lexicon.joined import JoinedLexicon
from refit_jax.text.occurrence import Occurrence


@dataclasses.dataclass(frozen=True, eq=False)
class CombinedCandidates(generation.TargetReader):
  """Implements `CandidateGenerator`, for the join of the two lexicons."""

  base: WordNetCandidates
  added: HeadwordCandidates

  @functools.cached_property
  def lexicon(self) -> JoinedLexicon:
    return JoinedLexicon(self.base.lexicon, self.added.lexicon)

  def _extend_group(
    self, group: PosGroup | None, added_ids: list[int]
  ) -> PosGroup:
    group, offset = group or PosGroup([], []), len(self.base.lexicon)
    return PosGroup(
      [*group.sense_ids, *(offset + sense_id for sense_id in added_ids)],
      [*group.form_weights, *[1.0] * len(added_ids)],
      group.probability,
      group.is_posterior,
    )

  def generate_groups(
    self, occurrences: Sequence[Occurrence]
  ) -> list[list[PosGroup]]:
    tagged_groups, untagged_ids, base_rows = [], [], []
    for index, target in enumerate(occurrences):
      groups = dict(self.base.group_by_pos(target))
      # A word of the wordnet is not also an acronym in another letter case.
      added = self.added.group_by_pos(target, match_case=bool(groups))
      tags = {
        sense_id: self.added.lexicon.entries[sense_id].pos
        for group in added.values()
        for sense_id in group.sense_ids
      }
      if self.base.lexicon.language != "en":  # which has no tagger
        tags = dict.fromkeys(tags)
      if isinstance(target, generation.Detection) and (
        target.particle or not any(tags.values())
      ):
        base_rows.append(index)  # which keep the reader's groups
        groups, tags = {}, {} if target.particle else tags
      for pos in dict.fromkeys(filter(None, tags.values())):
        sense_ids = [s for s, tag in tags.items() if tag == pos]
        groups[pos] = self._extend_group(groups.get(pos), sense_ids)
      tagged_groups.append(groups)
      untagged_ids.append([s for s, tag in tags.items() if not tag])
    rows = tagging.weight_groups(occurrences, tagged_groups)
    detections = [occurrences[index] for index in base_rows]
    base_groups = self.base.generate_groups(detections)
    for index, row in zip(base_rows, base_groups, strict=True):
      rows[index] = row
    # A sense with no part of speech joins the most probable one.
    for row, sense_ids in zip(rows, untagged_ids, strict=True):
      if sense_ids:
        row[:1] = [self._extend_group(next(iter(row), None), sense_ids)]
    return rows

  def _merge_targets(
    self, text: str, base_targets: Sequence[Occurrence]
  ) -> list[Occurrence]:
    """Of two targets that overlap, keeps the earlier, and then the longer."""
    # At equal offsets, a `Detection` is kept, unless it is part of a phrase.
    words = {
      (t.start, t.end): t
      for t in base_targets
      if isinstance(t, generation.Detection) and not t.particle
    }
    added = [
      words.get((t.start, t.end), t) for t in self.added.find_targets(text)
    ]
    targets: list[Occurrence] = []
    for match in sorted(
      [*added, *base_targets], key=lambda m: (m.start, -m.end)
    ):
      if not targets or match.start >= targets[-1].end:
        targets.append(match)
    return targets

  def find_targets(self, text: str) -> list[Occurrence]:
    return self._merge_targets(text, self.base.find_targets(text))

  @property
  def has_reader(self) -> bool:
    return generation.has_reader(self.base)

  def read_texts(self, texts: Sequence[str]) -> list[list[Occurrence]]:
    base_targets = generation.detect_targets(self.base, texts)
    return list(map(self._merge_targets, texts, base_targets, strict=True))

  def has_candidates(self, token: Occurrence) -> bool:
    return self.base.has_candidates(token) or self.added.has_candidates(token)

  def list_lemmas(self, form: str) -> Sequence[str]:
    return (*self.added.list_lemmas(form), *self.base.list_lemmas(form))
