"""Arguments in, exit code out: a module per command."""
