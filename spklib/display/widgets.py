"""Build a widget from a function that draws one figure. A static copy of that figure replaces it in the report."""

import html
import inspect
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
import soundfile

from spklib import audio
from spklib.analysis.names import format_label
from spklib.display import images, show, tables
from spklib.display.writer import ReportWriter
from spklib.errors import InputError

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
_SLIDER_STEP_COUNT = 200


def _label_choices(choices: list) -> list[tuple[str, Any]]:
    return [(format_label(choice), choice) for choice in choices]


def _build_control(name: str, specification: Any, value: Any) -> ipywidgets.ValueWidget:
    """Return a text box, a dropdown or a slider, as `display_interactive` describes, with the initial `value`."""
    options = {"description": name.replace("_", " ").capitalize(), "value": value, "layout": {"width": "250px"}}
    if isinstance(specification, str):
        return ipywidgets.Text(placeholder=specification, continuous_update=False, **options)
    if isinstance(specification, list):
        if value not in specification:
            options["value"] = specification[0]
        return ipywidgets.Dropdown(options=_label_choices(specification), **options)
    minimum, maximum = specification
    options |= {"min": minimum, "max": maximum, "continuous_update": False, "layout": {"width": "350px"}}
    if isinstance(value, int):
        return ipywidgets.IntSlider(**options)
    return ipywidgets.FloatSlider(step=(maximum - minimum) / _SLIDER_STEP_COUNT, **options)


def _get_widget_bundle(widget: ipywidgets.Widget) -> dict[str, Any]:
    """Return the MIME bundle of `widget`, without its plain text fallback."""
    return {WIDGET_MIME_TYPE: widget._repr_mimebundle_()[WIDGET_MIME_TYPE]}


class _InteractiveFigure:
    """Controls above a message, an audio player and an image. An output that does not match the controls is hidden."""

    def __init__(self, draw: Callable[..., Any], specifications: dict[str, Any]) -> None:
        self._draw = draw
        self._is_redrawing = False
        self._choice_functions = {name: function for name, function in specifications.items() if callable(function)}

        parameters = inspect.signature(draw).parameters
        defaults = {name: parameters[name].default for name in specifications}
        initial_choices = {name: list_choices(defaults) for name, list_choices in self._choice_functions.items()}
        self._controls = {
            name: _build_control(name, specification, defaults[name])
            for name, specification in (specifications | initial_choices).items()
        }
        for control in self._controls.values():
            control.observe(self._handle_change, "value")

        self._message = ipywidgets.HTML()
        self._player = ipywidgets.Audio(format="wav", autoplay=False, loop=False)
        self.image = ipywidgets.Image(format="png", layout={"max_width": "750px"})
        control_row = ipywidgets.HBox(list(self._controls.values()), layout={"flex_flow": "wrap"})
        self.container = ipywidgets.VBox([control_row, self._message, self._player, self.image])

    def _get_values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self._controls.items()}

    def _set_audio(self, signal: np.ndarray | None) -> None:
        """Load `signal` into the player, or hide the player for None."""
        buffer = io.BytesIO()
        if signal is not None:
            soundfile.write(buffer, audio.to_pcm(signal), audio.RATE, format="wav")
        self._player.value = buffer.getvalue()
        self._player.layout.display = "none" if signal is None else None

    def _update_dropdowns(self) -> None:
        """Recompute the choices that depend on other controls, and keep each selection that is still valid."""
        for name, list_choices in self._choice_functions.items():
            control = self._controls[name]
            choices = list_choices(self._get_values())
            if list(control.options) != _label_choices(choices):
                previous_value = control.value
                control.options = _label_choices(choices)
                control.value = previous_value if previous_value in choices else choices[0]

    def redraw(self, render_png: Callable[[], bytes]) -> str:
        """Draw the figure for the controls' values, display the result of `render_png`, and return the message."""
        self._update_dropdowns()
        message = self._draw(**self._get_values())
        signal = None
        if isinstance(message, tuple):
            message, signal = message
        self._set_audio(signal)
        self.image.value = render_png()
        self.image.layout.display = None
        self._message.value = html.escape(message)
        return message

    def _display_error(self, error: Exception) -> None:
        message = str(error) if isinstance(error, InputError) else f"Failed: {error!r}"
        self._set_audio(None)
        self.image.layout.display = "none"
        self._message.value = f"<b>{html.escape(message)}</b>"

    def _handle_change(self, change: Any) -> None:
        if self._is_redrawing:  # replacing a dropdown's options triggers this callback again
            return
        self._is_redrawing = True
        try:
            self.redraw(partial(images.render_png, compression_level=1))
        except Exception as error:  # JupyterLab would only log it, and keep displaying the previous output
            self._display_error(error)
        finally:
            self._is_redrawing = False
            plt.close()


def display_interactive(
    draw: Callable[..., Any], caption: str, destination: tuple[ReportWriter, str] | None = None, /, **controls: Any
) -> None:
    """Display controls that redraw a figure. Without a kernel, the figure for the default arguments appears instead.

    Parameters
    ----------
    draw : callable
        Draws a figure, and returns a message or a pair of a message and an 8 kHz signal to play. Each parameter
        named in `controls` must have a default.
    caption : str
        In Markdown.
    destination : (ReportWriter, str), optional
        The writer that saves the initial figure, and the figure's name.
    **controls
        The control for each parameter of `draw`. A list gives a dropdown, and so does a function that maps the dict
        of all the controls' values to a list. A (minimum, maximum) pair gives a slider, and a string gives a text box
        with that placeholder.
    """
    writer, name = destination or (ReportWriter(), "")
    widget = _InteractiveFigure(draw, controls)
    message = widget.redraw(partial(writer.save_figure, name, caption))
    show.display_image(bytes(widget.image.value), widget_bundle=_get_widget_bundle(widget.container))
    # The widget displays the current message itself, so only the static caption includes the initial one.
    static_caption = f"{caption} {tables.escape_markdown(message)}"
    caption_widget = ipywidgets.HTML(html.escape(tables.strip_markdown(caption)))
    show.display_markdown(static_caption, role="caption", name=name, widget_bundle=_get_widget_bundle(caption_widget))
