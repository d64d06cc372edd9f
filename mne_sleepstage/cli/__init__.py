"""The command line. It imports the rest of the package only once the arguments are parsed."""

import sys
from collections.abc import Sequence

from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``mne-sleepstage``, and give its exit status."""
    args = build_parser().parse_args(argv)
    from . import commands

    try:
        return commands.run(args)
    except (ValueError, TypeError, OSError, ImportError) as error:
        print(f"mne-sleepstage: error: {error}", file=sys.stderr)
        return 1
