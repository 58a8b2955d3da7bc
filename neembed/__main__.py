"""`python -m neembed` is the `neembed` command."""

from neembed.cli import main

if __name__ == "__main__":
    main(prog_name="neembed")
