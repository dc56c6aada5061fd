"""Read documents, sample them and find their words."""
