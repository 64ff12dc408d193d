"""What a chat can own beside its messages. Each module has the operations and the reads of one."""
