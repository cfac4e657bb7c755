"""`streamseg bench`: needs no data, and no broker of the user's."""
