import sys

from midfold.distribution import require_full


def main() -> None:
    try:
        require_full("The midfold command")
    except ImportError as error:
        sys.exit(str(error))
    from midfold.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
