"""Pure rules: outcomes, statistics, and which trials are still wanted."""
