"""The built-in store as a target, its hostile environment, and its mutants."""
