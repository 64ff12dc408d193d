"""The child process in which an adapter runs. Start at `server.py`.

It knows nothing of the model, and imports only the standard library: the same code serves an old
release, in an interpreter where nothing of ours is installed.
"""
