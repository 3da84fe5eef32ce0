"""Execute the notebooks on the synthetic demo corpus, and store the outputs in them: store_outputs.py [05,06]."""

import os
import sys
import tempfile

import nbformat

from spklib.report import notebooks


def main():
    only = sys.argv[1] if len(sys.argv) > 1 else None
    os.environ["TQDM_DISABLE"] = "1"  # A progress bar's text is not reproducible.
    with tempfile.TemporaryDirectory() as runs_directory:
        os.environ["SPKLIB_RUNS"] = runs_directory
        for path in notebooks.find_notebooks(only):
            print(path.name, flush=True)
            nbformat.write(notebooks.execute_notebook(path, {}), path)


if __name__ == "__main__":
    main()
