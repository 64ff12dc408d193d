"""Searches: check, fuzz and exhaust. Each is a stream of batches, and `search.py` runs any of them."""
