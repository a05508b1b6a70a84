"""The litefuse command."""

import os
import signal
import sys

from . import _command, _package_folders


def main() -> int:
    # Python would notice Ctrl-C only after the command, and turns a closed pipe into an error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _command.run([os.fsencode(argument) for argument in sys.argv[1:]], _package_folders)


if __name__ == "__main__":
    sys.exit(main())
