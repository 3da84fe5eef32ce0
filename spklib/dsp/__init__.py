"""Signal processing routines, and the compiled kernels of `features`, `enhance` and `gmm`."""
