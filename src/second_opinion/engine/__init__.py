"""Runs rounds: seats in parallel, with deadlines, retries, fallbacks, a call budget and one cancellation."""
