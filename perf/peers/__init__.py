"""The benchmark beside other systems: what it compares, how each runs, and what it reports."""
