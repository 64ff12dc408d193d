"""The reference: what a session store should do, as a pure function. Start at `step.py`."""
