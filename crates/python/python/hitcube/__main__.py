"""The `hitcube` command, also as `python -m hitcube`."""

import sys

from hitcube import _hitcube
from hitcube._engine import quiet_vulkan


def main() -> int:
    """Run the command, and give its exit status."""
    quiet_vulkan()
    return _hitcube.command(["hitcube", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
