"""Conversations that were recorded elsewhere: chat logs and OTLP exports."""
