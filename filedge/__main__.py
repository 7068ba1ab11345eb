"""`python -m filedge`."""

from filedge.cli.main import main

main()
