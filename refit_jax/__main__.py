"""`python -m refit_jax` is the `refit` command."""

from refit_jax.cli.main import main

main()
