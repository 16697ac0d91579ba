"""Agents of openai-agents, pydantic-ai and LangGraph, run as they stand."""
