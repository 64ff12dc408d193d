"""All generation: the plain state machine, aimed scenarios, and every short history.

Nothing here judges. Each only chooses operations, and the runner does the rest.
"""
