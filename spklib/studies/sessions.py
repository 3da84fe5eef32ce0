"""Rows for `robust` and `appendix` that separate the voice from the recording: within a session, and across two."""

from collections.abc import Sequence
from typing import Any

from spklib import enhance
from spklib.channels import Channel
from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.engine.system import System
from spklib.studies import protocols
from spklib.studies.setup import Setup


def build_session_rows(
    setup: Setup, system: System, test_channels: Sequence[Channel], *, enhancement: str = "none", **labels: Any
) -> list[Row]:
    """Return the variants "within-session" and "across-sessions" of `system`, on the speakers of `sessions_corpus`."""
    speakers = setup.session_speakers or setup.split.enrolled  # the latter only give rows that are not run their shape
    rows = []
    for variant, is_across in (("within-session", False), ("across-sessions", True)):
        rows += grid.build_grid(
            protocols.build_session_protocol(speakers, setup.split, is_across=is_across),
            systems=[system],
            features=setup.settings.features,
            enhancements=[enhance.get_enhancement(enhancement)],
            test_channels=test_channels,
            corpus=setup.sessions_corpus.name if setup.sessions_corpus else "none",
            variant=variant,
            **labels,
        )
    return grid.add_requirement(rows, setup.require_sessions_corpus)
