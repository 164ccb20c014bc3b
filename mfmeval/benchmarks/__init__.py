"""The physical-reasoning benchmarks."""
