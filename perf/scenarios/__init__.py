"""Single-purpose benchmarks. `./dev bench NAME` runs `python3 -m scenarios.NAME`."""
