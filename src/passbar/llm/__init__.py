"""HTTP, back-off and model wire formats."""
