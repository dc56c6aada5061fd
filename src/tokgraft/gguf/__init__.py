"""From a built folder to a GGUF file."""
