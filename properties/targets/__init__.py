"""Stores under test: what each offers, and the supervised processes in which it runs."""
