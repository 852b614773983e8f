"""Sense induction and semantic change, on any sense model."""
