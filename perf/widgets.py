"""Measure each widget's latency in Chromium, from the change of a control until its new image has loaded."""

import statistics
import tempfile
from pathlib import Path

from lab import start_jupyterlab
from reporting import print_header, print_row

# Sets a control's value, and resolves to the milliseconds until the widget's image loads.
MEASURE_CHANGE_SCRIPT = """(control, value) => new Promise((resolve, reject) => {
    const image = control.closest(".widget-vbox").querySelector("img");
    const startTime = performance.now();
    image.addEventListener("load", () => resolve(performance.now() - startTime), {once: true});
    setTimeout(reject, 10000, "no new image within 10 s");
    const isMenu = control.tagName == "SELECT";
    if (isMenu) control.selectedIndex = value; else control.textContent = value;
    control.dispatchEvent(new KeyboardEvent(isMenu ? "change" : "keydown", {bubbles: true, keyCode: 13}));
})"""
# The notebook's number, the control's selector, and its successive values: a menu's indices, or a slider's numbers.
WIDGETS = {
    "The results explorer": ("00", "select >> nth=2", [0, 1, 2, 3] * 2),
    "The listening booth": ("01", "select", range(4, 12)),
    "The LP envelope": ("02", ".widget-readout >> nth=0", range(14, 22)),
    "The threshold": ("06", ".widget-readout", [-index / 10 for index in range(8)]),
}


def main():
    print_header("Widget", "Median (s)", "Longest (s)")
    with tempfile.TemporaryDirectory() as directory, start_jupyterlab(Path(directory)) as run_notebook:
        for title, (number, selector, values) in WIDGETS.items():
            page, widget = run_notebook(number)
            page.wait_for_timeout(3000)  # MathJax is still typesetting.
            latencies_s = [widget.locator(selector).evaluate(MEASURE_CHANGE_SCRIPT, value) / 1000 for value in values]
            print_row(title, f"{statistics.median(latencies_s):.2f}", f"{max(latencies_s):.2f}")
            page.close()


if __name__ == "__main__":
    main()
