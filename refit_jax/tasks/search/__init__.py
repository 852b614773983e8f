"""Search by meaning: storing, updating and ranking an index."""
