"""What the suite sees of a store: its answers, its storage, and the record of one step."""
