"""Corpora, scoring and the trainers. Of those, only the paper's does without torch."""
