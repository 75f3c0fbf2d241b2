"""Tells the command of a PyTorch that has no CUDA. src/cli/job/cpu_only.c reads it."""
