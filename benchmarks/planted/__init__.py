"""A sound store, and copies of it that each have one fault from a public bug report."""
