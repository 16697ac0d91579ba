"""Sees the tool calls and usage of an agent in this process, and keeps its traces from vendors."""
