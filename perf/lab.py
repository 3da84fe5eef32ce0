"""Drive JupyterLab in Chromium, for the tests and the benchmark of the widgets."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import sync_playwright

from spklib.report import notebooks

START_TIMEOUT_S = 120
SERVER_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--expose-app-in-browser",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


def find_chromium():
    return shutil.which("chromium") or shutil.which("google-chrome")


def start_server(directory):
    """Start a JupyterLab that keeps all its state in `directory`, and return its process."""
    extension_directory = directory / "settings/@jupyterlab/notebook-extension"
    extension_directory.mkdir(parents=True)
    # Without windowing, every cell is in the page, even off screen.
    (extension_directory / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    environment = os.environ | {
        "JUPYTER_RUNTIME_DIR": str(directory / "runtime"),
        "JUPYTER_CONFIG_DIR": str(directory / "config"),
        "JUPYTERLAB_WORKSPACES_DIR": str(directory / "workspaces"),
        "JUPYTERLAB_SETTINGS_DIR": str(directory / "settings"),
    }
    return subprocess.Popen([sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS], cwd=directory, env=environment)


def wait_for_server(server, directory):
    """Return the server's record, with its `url` and `token`. It is complete once the HTML file beside it exists."""
    deadline = time.monotonic() + START_TIMEOUT_S
    while not any(directory.glob("runtime/jpserver-*.html")):
        if server.poll() is not None:
            raise RuntimeError(f"JupyterLab exited with status {server.returncode}")
        if time.monotonic() > deadline:
            raise TimeoutError(f"JupyterLab did not start within {START_TIMEOUT_S} s")
        time.sleep(0.2)
    return json.loads(next(directory.glob("runtime/jpserver-*.json")).read_text())


def run_notebook(browser, server_record, number):
    """Open the notebook `number` in a new page, run all its cells, and return the page and the notebook's widget."""
    [path] = notebooks.find_notebooks(number)
    page = browser.new_page(viewport={"width": 1300, "height": 1000})
    page.goto(f"{server_record['url']}lab/workspaces/{number}/tree/{path.name}?token={server_record['token']}")
    page.get_by_text("| Idle").wait_for(timeout=90_000)
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    widget = page.locator(".widget-vbox")
    widget.wait_for(timeout=200_000)
    page.get_by_text("| Idle").wait_for(timeout=300_000)
    widget.scroll_into_view_if_needed()
    return page, widget


@contextmanager
def start_jupyterlab(directory):
    """Serve copies of the notebooks from `directory`, and yield `run_notebook` as a function of the number alone."""
    for path in notebooks.find_notebooks():
        shutil.copy(path, directory)
    server = start_server(directory)
    try:
        server_record = wait_for_server(server, directory)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=find_chromium())
            yield partial(run_notebook, browser, server_record)
    finally:
        server.terminate()
        server.wait(timeout=60)
