"""The parts of `experiments.benchmark`. Each yields the rows of one table."""
