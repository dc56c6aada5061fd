"""One module for each kind of tokenizer, and the edits that are common to all."""
