"""Queries, each written once for every sense model and inventory."""
