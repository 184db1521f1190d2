"""`python -m xrmcmc` is the `xrmcmc` command."""

from xrmcmc.cli.commands import program

if __name__ == "__main__":
    program()
