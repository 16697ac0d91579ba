"""What the adapters that speak over a socket share, and their protocols' parts."""
