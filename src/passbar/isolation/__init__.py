"""Running other people's code so that it cannot hang or end the run."""
