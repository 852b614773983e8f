"""Candidate generators: from text to spans and their possible senses."""
