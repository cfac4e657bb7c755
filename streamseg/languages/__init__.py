"""Which language a stream is in, and which model reads it."""
