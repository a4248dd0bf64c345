"""The programs of benchmarks/everyday in PyTorch, in files of the same names."""
