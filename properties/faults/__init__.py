"""Faults injected into a child process from outside, at its system calls."""
