"""The pytest plugin; it imports passbar only under `--passbar`."""
