"""The systems and calibrations that come with the package."""

import json
from pathlib import Path

from spklib.engine.system import System
from spklib.errors import validate_choice
from spklib.gallery import storage
from spklib.gallery.calibration import Calibration
from spklib.systems import encoder, neural

BACKGROUND_PATH = Path(neural.__file__).with_name("background.npz")
CALIBRATIONS_PATH = Path(__file__).with_name("calibrations.json")


def load_pretrained(name: str | None) -> tuple[System, Calibration]:
    """Return the system `name`, "neural" or "robust", and its calibration. None selects neural if it can run."""
    if name is None:
        name = "neural" if encoder.is_installed() else "robust"
    validate_choice("system", name, ["neural", "robust"])
    system: System
    if name == "neural":
        encoder.get_version()  # A missing encoder raises now, not at the first enrolment.
        system = neural.load_pretrained()
    else:
        system = storage.read_contents(BACKGROUND_PATH).system
    stored_calibration = json.loads(CALIBRATIONS_PATH.read_text())[name]
    return system, Calibration(**storage.decode_attributes(stored_calibration, storage.CALIBRATION_KEYS))
