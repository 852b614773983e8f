"""The Python interface. Whatever a command does, these can."""

lazy from refit_jax.api.building import build
lazy from refit_jax.api.building import train
lazy from refit_jax.api.model import Model
lazy from refit_jax.api.model import load

__all__ = ["Model", "build", "load", "train"]
