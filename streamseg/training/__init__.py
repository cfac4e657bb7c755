"""Corpora, scoring and the trainers. Only the `recurrent` package needs torch."""
