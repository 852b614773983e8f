"""One module for each training method: from data to a model."""
