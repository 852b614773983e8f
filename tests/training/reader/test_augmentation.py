import pytest

from refit_jax.training.reader import augmentation
from refit_jax.training.reader import labels
from tests.training.reader.helpers import parse_words


@pytest.mark.parametrize(
  ("function", "source", "expected"),
  [
    (
      "create_headline",
      "The mayor/n denied/v/deny a claim/n~ .",
      "Mayor denies claim",
    ),
    ("create_headline", "The dogs/n bit/v/bite a man/n~ .", "Dogs bite man"),
    ("create_headline", "He denied/v/deny the new/a claim/n~ .", ""),
    (
      "move_particle",
      "I gave/v+ up/?+ the old/a job/n~ .",
      "I gave the old job up.",
    ),
    ("move_particle", "I gave/v+ up/?+ the idea/n of it", ""),
    ("convert_to_comparative", "Drive/v slowly/r here", "Drive slower here"),
    ("convert_to_comparative", "Drive/v carefully/r here", ""),
    ("remove_apostrophes", "I wo~ n't go/v", "I wont go"),
    ("convert_to_title", "tax/n on ice_cream/n", "Tax on Ice Cream"),
  ],
)
def test_rewritten_text(function, source, expected):
  words = getattr(augmentation, function)(parse_words(source))
  assert labels.join_words(words) == expected


def test_a_joined_clitic_leaves_a_sense_to_nouns_alone():
  words = augmentation.remove_apostrophes(parse_words("it~ 's/v the dog/n~ 's"))
  assert [(w.form, w.tag) for w in words][::2] == [
    ("its", "function"),
    ("dogs", "n"),
  ]
