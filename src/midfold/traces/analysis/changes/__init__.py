"""What differs between two groups of traces, and which service is to blame for it."""
