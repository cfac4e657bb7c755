"""How words are written: their marks, capitals, spaces and numbers. The core leaves all of that to this package."""
