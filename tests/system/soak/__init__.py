"""A mesh under a seeded schedule of faults, held to the promises of docs/delivery.md."""
