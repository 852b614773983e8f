import numpy as np

from refit_jax.evaluation import mapping
from refit_jax.evaluation import wsd
from refit_jax.lexicon import semcor


def test_mapping_learns_generated_senses_and_backs_off(toy, skipgram):
  model, test_set = skipgram.sense_model, toy.load_task7()
  training_set = [
    item
    for item in semcor.list_occurrences(toy.load_semcor())
    if item.occurrence.lemma != "bass"
  ]
  predictions = mapping.predict_keys(
    model,
    mapping.fit_mapping(model, training_set),
    test_set,
    wsd.predict_first_sense(toy.generator, test_set),
  )
  is_unmapped = [item.occurrence.lemma == "bass" for item in test_set]
  assert predictions.backed_off == is_unmapped
  is_correct = predictions.compute_correct_mask(test_set)
  assert is_correct[~np.array(is_unmapped)].mean() > 0.9
