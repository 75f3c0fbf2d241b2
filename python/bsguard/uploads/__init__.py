"""Keeps trials and simulated runs from uploading. `table.txt` says what is done to each tool."""
