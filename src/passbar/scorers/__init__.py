"""The checks, one implementation each for every front end."""
