"""One adapter per kind of target, imported on demand."""
