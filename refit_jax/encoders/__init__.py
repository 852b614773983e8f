"""Transformer encoders: text spans to vectors. Nothing here knows of senses."""
