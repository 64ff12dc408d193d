"""The one runner of histories, for search, shrinking and replay. Start at `runner.py`."""
