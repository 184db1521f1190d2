"""`python -m xrmcmc` is the `xrmcmc` command."""

from xrmcmc.cli.commands import main

if __name__ == "__main__":
    main()
