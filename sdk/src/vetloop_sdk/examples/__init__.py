"""Example agents on the runtime. Each runs with `python -m vetloop_sdk.examples.NAME`.

Start at `tickets`.
"""
