"""Warm trials: each Python of a trial is forked from one that has done the program's imports."""
