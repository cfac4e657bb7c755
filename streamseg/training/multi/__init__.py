"""Builds the many-language model."""
