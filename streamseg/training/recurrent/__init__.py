"""Trains the recurrent model and its teacher. Needs the `train` extra."""
