"""Converts other tools' suites to case files."""
