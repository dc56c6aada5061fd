"""Find the tokens that shorten a corpus most, and rank them."""
