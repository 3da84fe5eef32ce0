"""Represent a paper's claim as measurable contrasts, and derive its verdict from their confidence intervals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spklib.analysis.names import join_labels
from spklib.engine import estimates, measures
from spklib.engine.estimates import Estimate, format_interval

FAILS = "does not hold"
NOT_TESTED = "not tested"
UNCLEAR = "cannot tell"
HOLDS = "holds"
VERDICTS = (FAILS, NOT_TESTED, UNCLEAR, HOLDS)  # a claim gets the first of these that any of its contrasts gets
RULE = """\
A claim is one or more *contrasts*. Each is a subtraction, turned so that a positive result favours the claim. The
*margin* is 1 point of ISR or 0.25 of EER, or the paper's own if it names one.

| The claim says | It holds if every interval | It does not hold if any interval |
| :-- | :-- | :-- |
| A beats B | lies above zero | lies below zero |
| B gains nothing over A | lies above minus the margin | lies below minus the margin |
| A and B do not differ | lies within the margin, on either side | lies wholly beyond the margin |

Failing both, it is *not tested* if one of its contrasts was not run, and otherwise we *cannot tell*. A claim's
intervals are simultaneous: they are widened until 95% of the bootstrap's draws lie within all of them at once. They
are then widened for few speakers, by Student's factor, and for errors too rare to have been seen, by three tests (one
for the EER) in quadrature. The table shows the contrast that decides: the least favourable with the worst verdict."""


@dataclass(frozen=True)
class Side:
    """One term of a contrast.

    Attributes
    ----------
    parts : tuple of str
        The display names of its conditions, such as ("G.729", "Affine").
    estimate : Estimate
        The measure under those conditions.
    lacking : tuple of str
        The display names of the conditions that belong in the estimate but were not run.
    """

    parts: tuple[str, ...]
    estimate: Estimate
    lacking: tuple[str, ...] = ()


def _describe_contrast(minuend: Side, subtrahend: Side) -> str:
    """Return the subtraction as text, with the common conditions last: "Affine minus McCree (G.729)"."""
    common_parts = [part for part in minuend.parts if part in subtrahend.parts]
    minuend_text = ", ".join(part for part in minuend.parts if part not in common_parts)
    subtrahend_text = ", ".join(part for part in subtrahend.parts if part not in common_parts)
    common_text = f" ({', '.join(common_parts)})" if common_parts else ""
    return f"{minuend_text} minus {subtrahend_text}{common_text}"


@dataclass(frozen=True)
class Claim:
    """A conclusion of a paper, with the contrasts that test it. `RULE` states how they give its verdict.

    Attributes
    ----------
    section : str
        Where the paper states it.
    text : str
        The conclusion.
    measure : str
        The measure of the contrasts, such as "isr_pct".
    gains : dict of str to Estimate
        Each contrast by its description. A positive value favours the claim, and NaN means that it was not run.
    kind : {"better", "no worse", "same"}
        A test of superiority, of non-inferiority or of equivalence.
    margin : float, optional
        The paper's own margin, in points. By default the measure's margin applies.
    lacking : tuple of str
        The display names of the conditions that were not run, for that column of claims.csv.
    """

    section: str
    text: str
    measure: str
    gains: dict[str, Estimate]
    kind: str = "better"
    margin: float | None = None
    lacking: tuple[str, ...] = ()

    @classmethod
    def from_pairs(
        cls,
        section: str,
        text: str,
        measure: str,
        pairs: Iterable[tuple[Side, Side]],
        kind: str = "better",
        margin: float | None = None,
    ) -> Claim:
        """Return the claim that the first of each of `pairs` is better than, no worse than or the same as the other."""
        higher_is_better = measures.get_measure(measure).higher_is_better
        gains = {}
        missing_names: list[str] = []
        for pair in pairs:
            minuend, subtrahend = pair if higher_is_better else reversed(pair)
            gains[_describe_contrast(minuend, subtrahend)] = minuend.estimate - subtrahend.estimate
            missing_names += minuend.lacking + subtrahend.lacking
        return cls(section, text, measure, gains, kind, margin, tuple(dict.fromkeys(missing_names)))

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The simultaneous 95% intervals of the contrasts that were run."""
        measured_gains = {contrast: gain for contrast, gain in self.gains.items() if not np.isnan(gain.value)}
        return dict(zip(measured_gains, estimates.compute_simultaneous_intervals(list(measured_gains.values()))))

    @property
    def effective_margin(self) -> float:
        """The margin that applies, in points. It is 0 for a claim of the kind "better"."""
        if self.kind == "better":
            return 0.0
        return self.margin or measures.get_measure(self.measure).margin

    def _evaluate_contrast(self, contrast: str) -> str:
        """Return the verdict on one contrast, by comparing its interval with the range that the claim allows."""
        if contrast not in self.intervals:
            return NOT_TESTED
        low, high = self.intervals[contrast]
        min_gain = -self.effective_margin
        max_gain = self.effective_margin if self.kind == "same" else np.inf
        if high < min_gain or low > max_gain:
            return FAILS
        if min_gain < low and high < max_gain:
            return HOLDS
        return UNCLEAR

    def _rank_contrast(self, contrast: str) -> tuple[int, float]:
        """Return a sort key that puts the worst verdict first, and within it the least favourable gain."""
        gain = self.gains[contrast].value
        support = -abs(gain) if self.kind == "same" else gain
        return VERDICTS.index(self._evaluate_contrast(contrast)), round(support, 9)  # rounding errors break no tie

    @property
    def deciding_contrast(self) -> str:
        """The least favourable contrast with the worst verdict among those that were run, or else the first."""
        return min(self.intervals, key=self._rank_contrast, default=next(iter(self.gains)))

    @property
    def verdict(self) -> str:
        """One of `VERDICTS`."""
        return min(map(self._evaluate_contrast, self.gains), key=VERDICTS.index)


def _join_missing_names(missing_names: Iterable[str]) -> str:
    """Return names like "EVS (no library)" as a list in prose that gives each parenthesised reason once."""
    names_by_reason = defaultdict(list)
    for missing_name in missing_names:
        name, separator, reason = missing_name.partition(" (")
        names_by_reason[separator + reason].append(name)
    return "; ".join(join_labels(names) + reason for reason, names in names_by_reason.items())


def build_table(paper: str, corpus: str, claims: Iterable[Claim], reported_claims: Iterable[Claim]) -> pd.DataFrame:
    """Return the rows of claims.csv: the verdict and the deciding contrast of each claim.

    Parameters
    ----------
    paper, corpus : str
        The values of the columns with these names.
    claims : iterable of Claim
        As measured on `corpus`.
    reported_claims : iterable of Claim
        The same claims in the same order, computed from the paper's reported results for the column `printed`.
    """
    rows = []
    for claim, reported_claim in zip(claims, reported_claims, strict=True):
        contrast = claim.deciding_contrast
        low, high = claim.intervals.get(contrast, (np.nan, np.nan))
        row = {
            "paper": paper,
            "corpus": corpus,
            "section": claim.section,
            "claim": claim.text,
            "measure": claim.measure,
            "kind": claim.kind,
            "margin": claim.effective_margin,
            "contrasts": len(claim.gains),
            "contrast": contrast,
            "printed": reported_claim.gains.get(contrast, Estimate(np.nan)).value,
            "estimate": claim.gains[contrast].value,
            "low": low,
            "high": high,
            "verdict": claim.verdict,
            "lacking": _join_missing_names(claim.lacking),
        }
        rows.append(row)
    return pd.DataFrame(rows)


def strip_task_names(claims: pd.DataFrame) -> pd.Series:
    """Return the text of each row of claims.csv without its suffix "(identification)" or "(verification)"."""
    return claims.claim.str.replace(r" \((identification|verification)\)$", "", regex=True)


def get_measure_names(claims: pd.DataFrame) -> pd.Series:
    """Return "ISR", "EER" or "ranks" for each row of claims.csv."""
    return claims.measure.map({"isr_pct": "ISR", "eer_pct": "EER"}).fillna("ranks")


def _format_verdict(verdict: str, missing_conditions: str) -> str:
    if not missing_conditions:
        return verdict
    if verdict == NOT_TESTED:
        return f"{verdict}: the run lacks {missing_conditions}"
    return f"{verdict}, without {missing_conditions}"


def _format_reported_value(value: float) -> str:
    return "no number" if np.isnan(value) else format_interval(value, np.nan, np.nan, ".2f")


def format_table(claims: pd.DataFrame) -> pd.DataFrame:
    """Return rows of claims.csv as text, with the columns that the report displays."""
    columns = {
        "Claim": strip_task_names(claims),
        "Verdict": list(map(_format_verdict, claims.verdict, claims.lacking)),
        "On": get_measure_names(claims),
        "Deciding contrast": claims.contrast,
        "Printed": list(map(_format_reported_value, claims.printed)),
        "Ours (95%)": [format_interval(*row, ".2f") for row in zip(claims.estimate, claims.low, claims.high)],
        "Section": claims.section,
    }
    return pd.DataFrame(columns).reset_index(drop=True)
