"""A CI gate for AI agents."""
