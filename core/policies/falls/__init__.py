"""Falls in the agent's scores. One stays open until it is undone, recovers or is dismissed.

`after_release` and `sustained` find them, `reviewing` opens and closes them, and `store` reads them.
"""
