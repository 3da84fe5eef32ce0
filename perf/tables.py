"""Print the tables of docs/performance.md and docs/method.md. Without --corpus the speech is synthetic."""

import argparse
import subprocess
import sys
from pathlib import Path

from reporting import print_header

TABLE_NAMES = ("peers", "identify", "fast_scoring", "runs", "waits", "widgets", "memory", "scale", "verdicts")
TIMEOUT_S = 6 * 3600


def format_options(arguments, *names):
    """Return the command-line options that pass on those of `names` that are set in `arguments`."""
    values = vars(arguments)
    return [f"--{name.replace('_', '-')}={values[name]}" for name in names if values[name]]


def run_script(name, script_arguments):
    command = [sys.executable, Path(__file__).with_name(f"{name}.py"), *script_arguments]
    status = subprocess.run(command, timeout=TIMEOUT_S).returncode
    if status:
        raise SystemExit(f"The table {name} is incomplete: its script exited with status {status}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLE_NAMES, help="the tables to print (default: all)")
    parser.add_argument("--corpus", help="speechocean762, at 8 kHz or more")
    parser.add_argument("--sessions-corpus", help="the corpus of notebooks 10 and 99")
    parser.add_argument("--wideband-corpus", help="the corpus of notebook 11")
    parser.add_argument("--kaldi", help="Kaldi's bin directory (default: look on PATH)")
    parser.add_argument("--only", help="the rows of the table runs: some of demo,thesis,09,11")
    arguments = parser.parse_args()
    arguments_by_script = {
        "peers": format_options(arguments, "corpus", "kaldi"),
        "identify": [arguments.corpus or "demo:250"],
        "fast_scoring": [arguments.corpus or "demo:250"],
        "runs": format_options(arguments, "corpus", "sessions_corpus", "wideband_corpus", "only"),
    }
    for name in arguments.tables or TABLE_NAMES:
        print(f"\n## {name}\n", flush=True)
        if name == "scale":  # Each row needs a new process, for its peak memory.
            print_header("Speakers", "UBM frames (millions)", "Seconds", "Memory (GB)", text_columns=())
            run_script(name, ["250"])
            run_script(name, ["2500"])
        else:
            run_script(name, arguments_by_script.get(name, []))


if __name__ == "__main__":
    main()
