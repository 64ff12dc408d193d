"""The reference: what a correct session store may do, as pure functions. Start at `step.py`."""
