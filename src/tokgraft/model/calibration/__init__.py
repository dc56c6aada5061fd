"""Teach an edited model its new tokens, with the base as teacher. Needs torch."""
