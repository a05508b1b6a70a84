"""The litefuse command."""

import os
import signal
import sys

from . import _package_folders


def main() -> int:
    if sys.argv[1:2] in (["generate"], ["chat"]):
        from .lm import _commands

        return _commands.main(sys.argv[1], sys.argv[2:])
    from . import _command

    # Python would notice Ctrl-C only after the command, and turns a closed pipe into an error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _command.run([os.fsencode(argument) for argument in sys.argv[1:]], _package_folders)


if __name__ == "__main__":
    sys.exit(main())
