"""`python -m aec` is the `aec` command."""

from aec.cli import main

if __name__ == "__main__":
    main(prog_name="aec")
