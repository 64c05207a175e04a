"""`python -m fairweigh`, which is how torchrun starts the command line."""

from fairweigh.cli import main

if __name__ == "__main__":
    main()
