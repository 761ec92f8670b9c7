"""Child processes. The host has the table, and each process is an instance of its own."""
