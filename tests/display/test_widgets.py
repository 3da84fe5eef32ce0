"""Test the notebooks' widgets in JupyterLab, in a real browser."""

import re
from functools import cache

import pytest
from lab import find_chromium, start_jupyterlab
from playwright.sync_api import expect

MAX_WIDGET_HEIGHT = 560  # the pixels that JupyterLab leaves of a 720p screen


@pytest.fixture(scope="module")
def run_notebook(tmp_path_factory, need):
    """Return a function that runs a notebook once, and returns its page and its widget."""
    need(find_chromium(), "Chromium on PATH")
    expect.set_options(timeout=60_000)
    with start_jupyterlab(tmp_path_factory.mktemp("lab")) as run:
        yield cache(run)


def wait_for_message(widget, action, *arguments, **options):
    """Call `action`, and return the widget's new message. Assert that an error hides the outputs, and only an error."""
    message = widget.locator(".widget-html-content")
    image = widget.locator("img")
    previous_text = message.inner_text()
    action(*arguments, **options)
    expect(message).not_to_have_text(previous_text)
    is_error = message.locator("b").count() > 0
    if is_error:
        expect(image).to_be_hidden()
        expect(widget.locator("audio")).to_be_hidden()
    else:
        expect(image).to_be_visible()
    assert not re.search(r"Failed|\bnan\b|not run", message.inner_text())
    return message.inner_text()


def submit_text(field, text):
    field.fill(text)
    field.press("Enter")


@pytest.mark.parametrize(("number", "control_count"), [("00", 4), ("01", 1), ("02", 2), ("06", 1)])
def test_display_interactive_redraws_for_every_option(run_notebook, number, control_count):
    page, widget = run_notebook(number)
    assert widget.locator("select, .widget-readout").count() == control_count
    assert widget.bounding_box()["height"] < MAX_WIDGET_HEIGHT
    assert page.locator(".jp-OutputArea", has=widget).locator("img").count() == 1
    for dropdown in widget.locator("select").all():
        initial_label = dropdown.evaluate("e => e.selectedOptions[0].text")
        other_labels = [label for label in dropdown.locator("option").all_inner_texts() if label != initial_label]
        for label in [*other_labels, initial_label]:
            if "EVS" in label and "EVS" in widget.locator(".widget-html-content").inner_text():
                # Without the library, every EVS mode gives the same error message, which would not change.
                wait_for_message(widget, dropdown.select_option, label=initial_label)
            message = wait_for_message(widget, dropdown.select_option, label=label)
            assert label.split()[0] in message
    for readout in widget.locator(".widget-readout").all():
        for out_of_range_value in ("-9999", "9999"):
            wait_for_message(widget, submit_text, readout, out_of_range_value)


def test_display_explorer_opens_typed_directory(run_notebook, start):
    run = start(codecs="gsm")
    run.study("thesis")
    _, widget = run_notebook("00")
    directory_field = widget.get_by_label("Directory")
    assert "has no run.json" in wait_for_message(widget, submit_text, directory_field, "missing")
    assert "synthetic voices" in wait_for_message(widget, submit_text, directory_field, str(run.output_directory.path))

    message = wait_for_message(widget, widget.get_by_label("Codec").select_option, label="GSM FR")
    assert "MFCC on GSM FR" in message
    assert "published" not in message
    assert "published" in wait_for_message(widget, submit_text, directory_field, "")
