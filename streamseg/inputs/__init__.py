"""Bytes to messages to updates: the one place that tells formats apart."""
