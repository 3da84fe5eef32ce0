"""The thesis's four cepstral features, their deltas, and the selection of speech frames (notebook 02).

Audio `x` has shape (sample_count,), with full scale 1.0. Shapes in the examples are those of the thesis's `FrontEnd`.
To add a feature, write one function and add one entry to `REGISTRY`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spklib import audio
from spklib.dsp import bands, frames, lp
from spklib.dsp.frames import THESIS, FrontEnd
from spklib.errors import InputError, resolve_registry_entry

_POSTFILTER_BETA = 0.9
_ENERGY_FLOOR = 1e-60  # keeps the level of digital silence finite
# The documented minimum is 20 frames a second. These leave a margin for frames lost at the ends of short audio.
_MIN_FRAME_RATE_HZ = 15
_EDGE_FRAME_COUNT = 2


@dataclass(frozen=True, eq=False)
class Feature:
    """A named function from audio to static coefficients. Deltas and frame selection are applied after it.

    Attributes
    ----------
    name : str
        The identifier in parameters and results.
    function : callable
        Maps float32 audio at 8 kHz, shape (sample_count,), to shape (frame_count, coefficient_count). It may use any
        framing that covers the audio evenly. If it has a parameter named `front`, it receives the run's `FrontEnd`.
    label : str
        The name in figures and tables.
    version : str
        A custom feature is cached only if it has a version (docs/extending.md).
    """

    name: str = field(compare=False)
    function: Callable[..., np.ndarray]
    label: str = field(default="", compare=False)
    version: str = ""

    @cached_property
    def _accepts_front_end(self) -> bool:
        return "front" in inspect.signature(self.function).parameters

    def __call__(self, x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
        """Return `function(x)` as float32, shape (frame_count, coefficient_count), or raise InputError if invalid."""
        x = audio.validate_audio(x)
        output = self.function(x, front=front) if self._accepts_front_end else self.function(x)
        coefficients = np.array(output, np.float32, order="C")
        self._validate_output(coefficients, len(x) / front.rate)
        return coefficients

    def _validate_output(self, coefficients: np.ndarray, duration_s: float) -> None:
        if coefficients.ndim != 2 or not coefficients.size:
            raise InputError(
                f"feature {self.name} must return a non-empty 2-D array, got shape {coefficients.shape}: "
                "return (frames, coefficients)"
            )
        if len(coefficients) < _MIN_FRAME_RATE_HZ * duration_s - _EDGE_FRAME_COUNT:
            raise InputError(
                f"feature {self.name} must return at least 20 frames a second, got shape {coefficients.shape} "
                f"for {duration_s:.1f} s: return (frames, coefficients); librosa's need .T"
            )
        if not np.isfinite(coefficients).all():
            raise InputError(
                f"feature {self.name} must return finite values, got NaN or infinity: "
                "add a small floor to the argument of each logarithm"
            )


def apply_preemphasis(x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Apply the pre-emphasis filter (notebook 99 measures its effect).

        y[n] = x[n] - a x[n - 1],  with a = front.preemphasis

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio.
    front : FrontEnd
        Supplies `preemphasis`. The thesis's value, 0, returns `x` itself.

    Returns
    -------
    ndarray, shape (sample_count,)
    """
    if not front.preemphasis:
        return x
    return np.concatenate([x[:1], x[1:] - np.float32(front.preemphasis) * x[:-1]])


def compute_lp_filters(x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Compute the linear prediction (LP) filter of each Hamming-windowed frame (notebook 02).

    With r the frame's autocorrelation, A(z) = 1 + Σ_k a_k z^-k solves the normal equations::

        Σ_k a_k r(|i - k|) = -r(i),  i = 1, ..., order

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    front : FrontEnd
        Supplies the framing and the LP order.

    Returns
    -------
    ndarray, shape (frame_count, order + 1)
        The coefficients (1, a_1, ..., a_order) of each frame.

    Raises
    ------
    InputError
        If `x` is not finite mono audio of at least one frame.
    """
    x = audio.validate_audio(x)
    frame_starts = front.compute_frame_starts(len(x))
    window = frames.get_hamming_window(front.frame)
    autocorrelations = lp.compute_autocorrelations(x, frame_starts, window, front.order)
    return lp.solve_normal_equations(autocorrelations)


def compute_cep(x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Compute CEP, the cepstrum of each frame's LP model 1 / A(z) (notebook 02).

        c(n) = (1 / n) Σ_k f_k^n,  where f_k are the roots of A(z)

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    front : FrontEnd
        Supplies the pre-emphasis, framing, LP order and number of coefficients.

    Returns
    -------
    ndarray, shape (frame_count, coefficient_count)
        The coefficients from c(1) on.
    """
    filters = compute_lp_filters(apply_preemphasis(x, front), front)
    return lp.compute_cepstra(filters, front.coefficients)


def compute_acw(x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Compute the adaptive component weighted (ACW) cepstrum, in which every pole has residue 1 (notebook 02).

        N(z) / A(z) = Σ_k 1 / (1 - f_k z^-1),  so  c(n) = c_{1/A}(n) - c_{1/N}(n)

    N is the derivative of A. Scaled to start with 1, its coefficients are a_k (order - k) / order.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    front : FrontEnd
        Supplies the pre-emphasis, framing, LP order and number of coefficients.

    Returns
    -------
    ndarray, shape (frame_count, coefficient_count)
        The coefficients from c(1) on.
    """
    denominators = compute_lp_filters(apply_preemphasis(x, front), front)
    numerators = denominators * np.linspace(1, 0, front.order + 1)
    return lp.compute_cepstra(denominators, front.coefficients) - lp.compute_cepstra(numerators, front.coefficients)


def compute_pst(x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Compute PST, the cepstrum of the postfilter A(z / β) / A(z) (notebook 02).

        c(n) = c_CEP(n) (1 - β^n),  with β = 0.9

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    front : FrontEnd
        Supplies the pre-emphasis, framing, LP order and number of coefficients.

    Returns
    -------
    ndarray, shape (frame_count, coefficient_count)
        The coefficients from c(1) on.
    """
    n = np.arange(1, front.coefficients + 1)
    return compute_cep(x, front) * (1 - _POSTFILTER_BETA**n)


def compute_mfcc(x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Compute the mel-frequency cepstral coefficients (MFCC) of each Hamming-windowed frame (notebook 02).

    With X the frame's DFT and H_m the M triangular mel filters::

        c(n) = sqrt(2 / M) Σ_m log(Σ_k H_m(k) |X(k)|²) cos(π n (m + 1/2) / M)

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    front : FrontEnd
        Supplies the pre-emphasis, framing, filterbank and number of coefficients.

    Returns
    -------
    ndarray, shape (frame_count, coefficient_count)
        The coefficients from c(1) on, as float32.
    """
    emphasised = apply_preemphasis(audio.validate_audio(x), front)
    blocks = []
    for power_spectra in bands.iterate_power_spectra(emphasised, front):  # |X(k)|², for a block of frames
        log_energies = bands.compute_log_energies(power_spectra, front)  # log Σ_k H_m(k) |X(k)|²
        blocks.append(bands.apply_dct(log_energies, front))
    return np.concatenate(blocks)


_BUILTIN_FEATURES = (
    Feature("cep", compute_cep, "CEP"),
    Feature("acw", compute_acw, "ACW"),
    Feature("pst", compute_pst, "PST"),
    Feature("mfcc", compute_mfcc, "MFCC"),
)
REGISTRY = {feature.name: feature for feature in _BUILTIN_FEATURES}
NAMES = ("cep", "acw", "pst", "mfcc")  # the thesis's features: only these enter its fusions and verdicts


def get_feature(feature: str | Feature) -> Feature:
    """Look up a feature of notebook 02 by name.

    Parameters
    ----------
    feature : str or Feature
        A key of `REGISTRY`. A `Feature` is returned unchanged.

    Returns
    -------
    Feature

    Raises
    ------
    InputError
        If the name is unknown, or `feature` is a bare function.
    """
    return resolve_registry_entry(Feature, feature, REGISTRY)


def static(x: np.ndarray, name: str | Feature, front: FrontEnd = THESIS) -> np.ndarray:
    """Compute a feature's static coefficients for every frame (notebook 02).

        cep   c(n) = (1 / n) Σ_k f_k^n, over the LP poles f_k      see `compute_cep`
        acw   c(n) = c_{1/A}(n) - c_{1/N}(n)                       see `compute_acw`
        pst   c(n) = c_CEP(n) (1 - 0.9^n)                          see `compute_pst`
        mfcc  c(n) = DCT of the log mel band energies              see `compute_mfcc`

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    name : str or Feature
        A key of `REGISTRY`, or a custom feature.
    front : FrontEnd
        The analysis parameters. Frame i starts at sample `i * front.hop`.

    Returns
    -------
    ndarray, shape (frame_count, coefficient_count)
        The coefficients from c(1) on, as float32.

    Raises
    ------
    InputError
        If `x` is not finite mono audio of at least one frame, `name` is unknown, or the feature's output is invalid.

    Examples
    --------
    >>> one_second = np.random.default_rng(0).normal(0, 0.1, 8000)
    >>> static(one_second, "mfcc").shape
    (98, 12)
    """
    feature = get_feature(name)
    return feature(x, front)


def compute_levels_db(x: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Compute each frame's energy relative to the loudest frame's (notebook 02).

        L_t = 10 log10(E_t / max E),  with E_t = Σ_n x_t[n]²

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    front : FrontEnd
        Supplies the framing.

    Returns
    -------
    ndarray, shape (frame_count,)
        Levels in dB, at most 0, as float32.

    Raises
    ------
    InputError
        If `x` is not finite mono audio of at least one frame.
    """
    x = audio.validate_audio(x)
    frame_starts = front.compute_frame_starts(len(x))
    energies = frames.compute_energies(x, frame_starts, front.frame) + _ENERGY_FLOOR
    return (10 * np.log10(energies / energies.max())).astype(np.float32)


def is_speech(levels_db: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Classify frames as speech by their energy (notebook 02).

        speech_t = (L_t ≥ -front.energy_db)

    Parameters
    ----------
    levels_db : ndarray, shape (frame_count,)
        Levels in dB relative to the loudest frame, from `compute_levels_db`.
    front : FrontEnd
        Supplies `energy_db`.

    Returns
    -------
    ndarray of bool, shape (frame_count,)

    Examples
    --------
    >>> is_speech(np.array([0, -35, -36])).tolist()
    [True, True, False]
    """
    return levels_db >= -front.energy_db


def compute_static_and_levels(
    x: np.ndarray, name: str | Feature, front: FrontEnd = THESIS
) -> tuple[np.ndarray, np.ndarray]:
    """Compute `static` and the level of each of its frames, L_t = 10 log10(E_t / max E) (notebook 02).

    If the feature has a different framing, each of its frames takes the level of the nearest frame of `front`.

    Parameters
    ----------
    x, name, front
        As for `static`, which also lists the errors.

    Returns
    -------
    coefficients : ndarray, shape (frame_count, coefficient_count)
    levels_db : ndarray, shape (frame_count,)
        Levels in dB relative to the loudest of these frames.
    """
    levels_db = compute_levels_db(x, front)
    coefficients = static(x, name, front)
    nearest_indices = np.linspace(0, len(levels_db) - 1, len(coefficients)).round().astype(int)
    levels_db = levels_db[nearest_indices]
    return coefficients, levels_db - levels_db.max()


def compute_deltas(coefficients: np.ndarray) -> np.ndarray:
    """Compute each coefficient's slope over five frames (notebook 02; the thesis's equation 2.14).

        Δc_t = (1 / 10) (c_{t+1} - c_{t-1}) + (2 / 10) (c_{t+2} - c_{t-2})

    Parameters
    ----------
    coefficients : ndarray, shape (frame_count, coefficient_count)
        Consecutive frames. The first and the last are repeated beyond the ends.

    Returns
    -------
    ndarray, shape (frame_count, coefficient_count)
        The change per frame: float32 for float32 input, otherwise float64.

    Raises
    ------
    InputError
        If `coefficients` is not 2-D.

    Examples
    --------
    >>> ramp = np.arange(5.0).reshape(5, 1)
    >>> compute_deltas(ramp).ravel().round(2).tolist()
    [0.5, 0.8, 1.0, 0.8, 0.5]
    """
    coefficients = np.asarray(coefficients)
    if coefficients.ndim != 2:
        raise InputError(f"coefficients must be 2-D, got shape {coefficients.shape}: pass (frames, coefficients)")
    if coefficients.dtype != np.float32:
        coefficients = coefficients.astype(np.float64)
    return frames.sum_central_differences(coefficients, lag_1_weight=1 / 10, lag_2_weight=2 / 10)


def add_deltas_and_select_frames(static: np.ndarray, levels_db: np.ndarray, front: FrontEnd = THESIS) -> np.ndarray:
    """Append the deltas to the static coefficients, and keep the speech frames (notebook 02).

        x_t = (c_t, Δc_t, ΔΔc_t),  for each t with L_t ≥ -front.energy_db

    The deltas are computed before the selection, so that none spans a gap. With `front.cmn`, cepstral mean
    normalisation (CMN) first subtracts the mean of c_t over the speech frames.

    Parameters
    ----------
    static : ndarray, shape (frame_count, coefficient_count)
        The static coefficients of consecutive frames, after any affine transform.
    levels_db : ndarray, shape (frame_count,)
        Their levels in dB relative to the loudest frame.
    front : FrontEnd
        Supplies `cmn`, `derivatives` and `energy_db`.

    Returns
    -------
    ndarray, shape (speech_frame_count, (1 + front.derivatives) * coefficient_count)
        As float32.

    Raises
    ------
    InputError
        If `static` and `levels_db` differ in length.
    """
    if len(static) != len(levels_db):
        raise InputError(
            f"levels_db must have one level for each of the {len(static)} frames of static, got {len(levels_db)}: "
            "compute both from the same audio"
        )
    static = np.ascontiguousarray(static, np.float32)
    speech_mask = is_speech(levels_db, front)
    if front.cmn and speech_mask.any():
        static = static - static[speech_mask].mean(axis=0, dtype=np.float64).astype(np.float32)
    derivatives = [static]
    for _ in range(front.derivatives):
        derivatives.append(compute_deltas(derivatives[-1]))
    return np.concatenate(derivatives, axis=1).compress(speech_mask, axis=0)


def extract(x: np.ndarray, name: str | Feature, front: FrontEnd = THESIS) -> np.ndarray:
    """Extract the feature vectors that a GMM models (notebook 02).

        x_t = (c_t, Δc_t, ΔΔc_t),  for each speech frame t

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Audio at `front.rate`.
    name : str or Feature
        A key of `REGISTRY`, or a custom feature.
    front : FrontEnd
        The analysis parameters.

    Returns
    -------
    ndarray, shape (speech_frame_count, (1 + front.derivatives) * coefficient_count)
        As float32.

    Raises
    ------
    InputError
        If `x` is digital silence, and in the cases that `static` lists.

    Examples
    --------
    >>> one_second = np.random.default_rng(0).normal(0, 0.1, 8000)
    >>> extract(one_second, "acw").shape
    (98, 36)
    """
    x = audio.validate_audio(x)
    if not x.any():
        raise InputError("the audio must have a non-zero sample, got digital silence: pass a recording of speech")
    coefficients, levels_db = compute_static_and_levels(x, name, front)
    return add_deltas_and_select_frames(coefficients, levels_db, front)
