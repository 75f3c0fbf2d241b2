"""Warm trials: `bsguard find` forks them from a Python that has done the program's imports."""
