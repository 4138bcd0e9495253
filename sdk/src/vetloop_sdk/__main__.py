"""`python -m vetloop_sdk`, which is the command `vetloop-sdk`."""

from vetloop_sdk.command import main

raise SystemExit(main())
