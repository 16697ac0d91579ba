"""Tool calls and usage read from OpenTelemetry spans."""
