"""The built-in store as a target, the hostile world around it, and its mutants."""
