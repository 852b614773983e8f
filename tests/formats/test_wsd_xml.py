import pytest

from refit_jax import RefitError
from refit_jax.formats import wsd_xml


def test_entity_definitions_are_rejected(tmp_path):
  (tmp_path / "a.xml").write_text(
    '<!DOCTYPE a [<!ENTITY e "x">]><corpus>&e;</corpus>'
  )
  with pytest.raises(RefitError, match="entities"):
    wsd_xml.read_labeled(tmp_path / "a.xml")
