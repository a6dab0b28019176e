"""`python -m boundreg`."""

from boundreg.cli import main

if __name__ == "__main__":
    main()
