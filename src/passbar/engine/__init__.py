"""Runs trials: talks to the agent, grades what it said, and journals both."""
