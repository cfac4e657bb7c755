"""Trains the large model: adapters and a head on a frozen language model."""
