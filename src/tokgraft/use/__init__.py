"""Using a finished tokenizer, from Python and from the shell."""
