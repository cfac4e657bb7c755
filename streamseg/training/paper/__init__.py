"""Trains the paper's model and repeats its experiments. Needs no torch."""
