"""The `spk` command. `arguments` defines its options, and names each subcommand's handler in the other modules."""

import errno
import io
import pkgutil
import sys
import traceback

from spklib.cli.arguments import parse_arguments
from spklib.errors import InputError

_ERROR_STATUS = 2
_INTERRUPT_STATUS = 130  # 128 + SIGINT, as a shell reports it.


def _print_error(message: str) -> None:
    print(f"spk: {message}", file=sys.stderr)


def main(argv: list[str] | None = None) -> int:
    """Run one subcommand.

    Parameters
    ----------
    argv : list of str, optional
        The arguments, without the program's name. The default is `sys.argv[1:]`.

    Returns
    -------
    int
        The exit status: 0 on success, 1 for a rejected identity claim or a missing component, 2 on an error, and 130
        on an interrupt.
    """
    arguments = parse_arguments(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Any name can then be printed, in any locale.
    try:
        handler = pkgutil.resolve_name(f"spklib.cli.{arguments.handler}")
        return handler(arguments) or 0
    except InputError as error:
        _print_error(str(error))
    except OSError as error:
        _print_error(f"{error}.")
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _print_error("The disk is full: free space (see `spk cache`) and run again. Finished work is kept.")
    except KeyboardInterrupt:
        _print_error("interrupted. Run the same command again to resume.")
        return _INTERRUPT_STATUS
    except Exception:  # Python would exit with status 1, which means "rejected".
        traceback.print_exc()
        _print_error("this is a bug in spklib, or memory ran out.")
    return _ERROR_STATUS
