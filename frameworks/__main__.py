"""The `rocm-ports` command."""

import sys

from frameworks import PORTS
from rocmports.cli import program


def main() -> int:
    return program.main(PORTS)


if __name__ == "__main__":
    sys.exit(main())
