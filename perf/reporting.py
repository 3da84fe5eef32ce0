"""Time a function, and print the rows of a Markdown table as they are measured."""

import time


def measure_time(function, *, repeat_count=3):
    """Return the shortest wall time of `function()` in seconds, which excludes compilation, and its last result."""
    durations_s = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        result = function()
        durations_s.append(time.perf_counter() - start_time)
    return min(durations_s), result


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*headings, text_columns=(0,)):
    """Print `headings`. The columns whose indices are in `text_columns` are left-aligned, and the others right."""
    print_row(*headings)
    print_row(*(":--" if index in text_columns else "--:" for index in range(len(headings))))
