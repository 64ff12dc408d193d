"""Searches: check, fuzz and exhaust. Each is a stream of jobs, which `search.py` runs."""
