"""From a built tokenizer to a model that runs."""
