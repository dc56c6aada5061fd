"""What a tokenizer does to held-out text: the figures, the curve over all sizes, and the page that shows them."""
