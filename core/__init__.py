"""The engine. Its folders follow the loop, and each imports only those below it.

See docs/reference/architecture.md.
"""

import sys

from core.moved import MovedModules

sys.meta_path.insert(0, MovedModules())
