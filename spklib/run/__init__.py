"""The `Run` that `spklib.start` returns: its parameters, its output directory and its cluster."""
