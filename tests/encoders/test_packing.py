from hypothesis import given
from hypothesis import strategies as st
import jax
import numpy as np

from refit_jax.encoders import packing
from refit_jax.encoders import windows
from refit_jax.encoders.batch import Pooling
from refit_jax.runtime import ragged


@st.composite
def generate_windows(draw):
  """Each token's id is its index. Spans are up to three adjacent tokens."""
  lengths = draw(st.lists(st.integers(2, 512), min_size=1, max_size=30))
  token_count = sum(lengths)
  starts = draw(st.lists(st.integers(0, token_count - 1), max_size=200))
  spans = ragged.Ragged.from_lists(
    [range(start, min(start + 3, token_count)) for start in starts]
  )
  return windows.Windows(
    ragged.Ragged.from_lengths(np.arange(token_count), lengths),
    Pooling(spans.segment_ids, spans.values, np.ones(len(spans.values))),
  )


def list_entries(batch, token_ids):
  """Checks the layout of `batch`, and returns its (span, token) pairs."""
  ids, positions, segment_ids = (
    a[batch.tokens.segment_ids > 0] for a in batch.tokens
  )
  window_indices = token_ids.segment_ids[ids]
  assert (positions == ids - token_ids.offsets[window_indices]).all()
  rows = np.nonzero(batch.tokens.segment_ids)[0]
  segments = set(zip(window_indices, rows, segment_ids, strict=True))
  assert len(segments) == len({*window_indices}) == len({*segment_ids})
  assert len(ids) == token_ids.lengths[np.unique(window_indices)].sum()
  spans, tokens, _ = (a[batch.pooling.weights > 0] for a in batch.pooling)
  return list(
    zip(
      batch.span_ids[spans], batch.tokens.token_ids.ravel()[tokens], strict=True
    )
  )


@given(generate_windows())
def test_inference_batches_hold_each_token_and_entry_once(source):
  groups = list(packing.create_inference_batches(source, 512))
  token_count = sum(np.count_nonzero(g[0].tokens.segment_ids) for g in groups)
  assert token_count == len(source.token_ids.values)
  entries = [
    e for g in groups for b in g for e in list_entries(b, source.token_ids)
  ]
  assert sorted(entries) == list(zip(*source.pooling[:2], strict=True))


@given(generate_windows(), st.integers(1, 50))
def test_training_batches_have_one_shape_and_complete_spans(source, max_spans):
  rng = np.random.default_rng(0)
  batches = list(
    packing.create_training_batches(source, 3, 512, max_spans, rng)
  )
  assert len({repr(jax.tree.map(np.shape, batch)) for batch in batches}) <= 1
  entries = [e for b in batches for e in list_entries(b, source.token_ids)]
  assert sorted(entries) == list(zip(*source.pooling[:2], strict=True))
  span_ids = [i for batch in batches for i in batch.span_ids if i >= 0]
  assert len(span_ids) == len(set(span_ids))
