"""Binaries that produce the tables and plots: `python -m experiments.NAME`."""
