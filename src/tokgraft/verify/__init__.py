"""The promises, checked through the real libraries."""
