import os
import sys


def main() -> None:
    from passbar.isolation.supervisor import supervise

    code = supervise("passbar.cli.main:serve", sys.argv[1:])
    sys.stderr.flush()
    # The supervisor holds nothing that needs tidying, and an orderly exit takes milliseconds.
    os._exit(code)


if __name__ == "__main__":
    main()
