"""Shortens a PyTorch trial and keeps its shape. src/cli/trial/miniature.c is the other side."""
