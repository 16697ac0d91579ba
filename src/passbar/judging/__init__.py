"""The LLM judge: prompt, verdict, cache and calibration."""
