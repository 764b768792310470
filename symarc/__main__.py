"""`python -m symarc` is the `symarc` command."""

from symarc.cli import main

if __name__ == "__main__":
    main()
