"""`python -m spklib`, which is `spk`."""

import sys

from spklib.cli import main

sys.exit(main())
