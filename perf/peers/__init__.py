"""The parts of peers_bench.py: what it compares, how each system runs, and what it reports."""
