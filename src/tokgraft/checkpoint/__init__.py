"""From the mapping to a model that runs."""
