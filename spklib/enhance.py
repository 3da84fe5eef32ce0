"""The thesis's two compensations for codec distortion (notebook 04).

McCree's method filters the decoded signal, and the affine transform corrects its features.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from spklib import audio
from spklib.codecs.base import Call
from spklib.dsp import lp
from spklib.errors import InputError, resolve_registry_entry


@dataclass(frozen=True, eq=False)
class Enhancement:
    """A named compensation that is applied to coded test speech.

    Attributes
    ----------
    name : str
        The identifier in parameters and results.
    function : callable or None
        Maps the received `Call` to floats with the shape of `call.audio`. None leaves the audio unchanged.
    label : str
        The name in figures and tables.
    version : str
        A custom enhancement is cached only if it has a version (docs/extending.md).
    affine : bool
        Whether the thesis's affine transform is applied to the features afterwards.
    needs_filter : bool
        Whether `function` reads `call.lpc`, which not every codec has.
    """

    name: str = field(compare=False)
    function: Callable[[Call], np.ndarray] | None
    label: str = field(default="", compare=False)
    version: str = ""
    affine: bool = field(default=False, compare=False)
    needs_filter: bool = field(default=False, compare=False)

    def __call__(self, call: Call) -> np.ndarray:
        """Return `function(call)` as float32, shape (sample_count,), or raise InputError if it is invalid."""
        if self.function is None:
            return call.audio
        enhanced = np.array(self.function(call))
        if enhanced.shape != call.audio.shape:
            raise InputError(
                f"enhancement {self.name} must return the shape of call.audio, {call.audio.shape}, "
                f"got {enhanced.shape}: pad or trim its output"
            )
        if enhanced.dtype.kind != "f":
            raise InputError(
                f"enhancement {self.name} must return floats, got {enhanced.dtype}: convert to full scale 1.0"
            )
        if not np.isfinite(enhanced).all():
            raise InputError(
                f"enhancement {self.name} must return finite samples, got NaN or infinity: "
                "check its divisions and the stability of its filters"
            )
        return audio.validate_audio(enhanced)


def estimate_decoded_filters(call: Call, like_encoder: bool = True) -> np.ndarray:
    """Estimate A_decoded(z), the LP filter of the decoded speech around each subframe (notebook 04).

    The normal equations are solved for the autocorrelation r(i) w(i), where w is the encoder's lag window:

        w(0) = white-noise correction,  w(i) = exp(-(2π i f_lag / rate)² / 2)

    Parameters
    ----------
    call : Call
        Speech received through an LP codec.
    like_encoder : bool
        If false, w(i) = 1. The analysis then finds sharper peaks than the encoder can transmit, and McCree's method
        flattens real formants.

    Returns
    -------
    ndarray, shape (subframe_count, 11)
        One filter for each row of `call.lpc`.

    Raises
    ------
    InputError
        If the codec transmits no LP filter.
    """
    analysis = call.envelope  # the parameters of the encoder's LP analysis
    subframe_starts = np.arange(len(call.lpc)) * call.subframe - call.delay
    window_starts = subframe_starts + (call.subframe - analysis.window) // 2
    window = np.hamming(analysis.window)
    autocorrelations = lp.compute_autocorrelations(call.audio, window_starts, window, lp.CODEC_ORDER)
    if like_encoder:
        lags = np.arange(lp.CODEC_ORDER + 1)
        lag_window = np.exp(-0.5 * (2 * np.pi * analysis.lag_hz * lags / call.codec.rate) ** 2)
        lag_window[0] = analysis.white_noise
        autocorrelations *= lag_window
    return lp.solve_normal_equations(autocorrelations)


def mccree(call: Call, like_encoder: bool = True) -> np.ndarray:
    """Replace the decoded speech's spectral envelope by the transmitted one, subframe by subframe (notebook 04).

        Y(z) = A_decoded(z) / A_transmitted(z) · S(z),  where S is the decoded speech

    Parameters
    ----------
    call : Call
        Speech received through an LP codec.
    like_encoder : bool
        Whether A_decoded is estimated with the encoder's lag window; see `estimate_decoded_filters`.

    Returns
    -------
    ndarray, shape (sample_count,)
        Float32 audio as long as `call.audio`.

    Raises
    ------
    InputError
        If the codec transmits no LP filter.
    """
    decoded_filters = estimate_decoded_filters(call, like_encoder)
    transmitted_filters = call.lpc
    return lp.apply_pole_zero_filters(
        call.audio,
        numerators=decoded_filters,
        denominators=transmitted_filters,
        subframe_length=call.subframe,
        delay=call.delay,
    )


@dataclass(frozen=True, eq=False)
class AffineTransform:
    """The transform y = A x + b of each frame x (notebook 04).

    Attributes
    ----------
    matrix : ndarray, shape (coefficient_count, coefficient_count)
        A.
    offset : ndarray, shape (coefficient_count,)
        b.
    """

    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Transform `frames`, shape (frame_count, coefficient_count), into float32 of the same shape."""
        return (frames @ self.matrix.T + self.offset).astype(np.float32)


def fit_affine(coded: np.ndarray, clean: np.ndarray) -> AffineTransform:
    """Fit the least-squares transform from coded to clean frames (notebook 04; the thesis's equation 2.21).

        A, b = argmin Σ_t ||y_t - A x_t - b||²

    With the rows (x_t, 1) in X and y_t in Y, the solution W = (A, b)ᵀ satisfies XᵀX W = XᵀY.

    Parameters
    ----------
    coded : ndarray, shape (frame_count, coefficient_count)
        The frames x_t of the coded speech.
    clean : ndarray, shape (frame_count, coefficient_count)
        The time-aligned frames y_t of the clean speech.

    Returns
    -------
    AffineTransform

    Raises
    ------
    InputError
        If the shapes differ or are not 2-D, or there are no more frames than coefficients.

    Examples
    --------
    >>> coded = np.array([[0.0], [1.0], [2.0]])
    >>> transform = fit_affine(coded, 2 * coded + 1)
    >>> transform(np.array([[10.0]])).tolist()
    [[21.0]]
    """
    _validate_frame_pairs(coded, clean)
    inputs = np.column_stack([coded, np.ones(len(coded))])
    solution = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ clean, rcond=None)[0]
    return AffineTransform(matrix=solution[:-1].T, offset=solution[-1])


def _validate_frame_pairs(coded: np.ndarray, clean: np.ndarray) -> None:
    if coded.ndim != 2:
        raise InputError(f"coded must be 2-D, got shape {coded.shape}: pass (frames, coefficients)")
    if clean.shape != coded.shape:
        raise InputError(
            f"clean must have the shape of coded, {coded.shape}, got {clean.shape}: select the same frames of both"
        )
    if len(coded) <= coded.shape[1]:
        raise InputError(f"coded must have more frames than coefficients, got shape {coded.shape}: add speech")


_BUILTIN_ENHANCEMENTS = (
    Enhancement("none", None, "None"),
    Enhancement("mccree", mccree, "McCree", needs_filter=True),
    Enhancement("affine", None, "Affine", affine=True),
    Enhancement("mccree+affine", mccree, "McCree + affine", affine=True, needs_filter=True),
)
REGISTRY = {enhancement.name: enhancement for enhancement in _BUILTIN_ENHANCEMENTS}
METHODS = ("none", "mccree", "affine", "mccree+affine")  # the thesis's: only these enter its fusions and verdicts


def get_enhancement(enhancement: str | Enhancement) -> Enhancement:
    """Look up an enhancement of notebook 04 by name.

    Parameters
    ----------
    enhancement : str or Enhancement
        A key of `REGISTRY`. An `Enhancement` is returned unchanged.

    Returns
    -------
    Enhancement

    Raises
    ------
    InputError
        If the name is unknown, or `enhancement` is a bare function.
    """
    return resolve_registry_entry(Enhancement, enhancement, REGISTRY)
