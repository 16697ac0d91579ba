"""What each command does, as calls to the engine. No printing, and no argument parsing."""
