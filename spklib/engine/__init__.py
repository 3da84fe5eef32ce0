"""Run systems on trials, cache the work, and measure the scores. Nothing here knows a paper."""
