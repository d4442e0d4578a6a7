"""The `rocm-ports` command."""

import sys

INTERRUPTED = 130


def main() -> int:
    try:  # The imports take most of the start-up, so Ctrl-C often lands in them.
        from rocmports.cli import invoke_adapter

        return invoke_adapter.main(sys.argv[1:])
    except KeyboardInterrupt:
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
