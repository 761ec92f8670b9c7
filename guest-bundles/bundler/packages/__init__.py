"""One file for each package that a guest can have, with its pin, its edits and how it is built."""
