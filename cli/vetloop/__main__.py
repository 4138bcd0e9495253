"""`python -m vetloop`."""

from vetloop.main import main

main()
