"""Dangerous calls and imports in Python, found in its syntax tree.

This spares reviewers the obvious cases. It is no boundary: the sandbox and the reviewer are.
"""

import ast
import builtins
from collections import Counter
from collections.abc import Iterator

# A name stands for everything below it too.
_DANGEROUS = frozenset(
    """
    eval exec compile __import__ breakpoint globals locals vars exit quit builtins __builtins__
    os posix nt sys subprocess pty shutil signal multiprocessing ctypes cffi mmap gc inspect webbrowser
    importlib runpy code codeop pdb timeit pydoc pkgutil zipimport pickle marshal shelve dill cloudpickle
    socket socketserver ssl http urllib urllib3 requests httpx aiohttp websockets paramiko
    ftplib smtplib telnetlib xmlrpc asyncio.subprocess yaml.load yaml.unsafe_load pytest.exit
    """.split()  # noqa: SIM905
)
_HARMLESS = frozenset(
    """
    os.path os.sep os.linesep os.PathLike os.fspath sys.stdout sys.stderr sys.maxsize sys.version_info
    urllib.parse http.HTTPStatus
    """.split()  # noqa: SIM905
)
# Whatever they are looked up on.
_ATTRIBUTES = frozenset(
    """
    __builtins__ __globals__ __subclasses__ __code__ __bases__ __mro__ __getattribute__ __import__ __self__
    f_globals f_builtins os sys subprocess popen unlink rmdir rmtree chmod write_text write_bytes
    symlink_to create_subprocess_exec create_subprocess_shell open_connection start_server
    """.split()  # noqa: SIM905
)
_BY_NAME = ("getattr", "setattr", "delattr")


def added_dangers(before: ast.Module, after: ast.Module) -> list[str]:
    """The dangerous calls and imports that a change adds.

    A dangerous call whose arguments changed counts as added.
    """
    added = Counter(_uses(after)) - Counter(_uses(before))
    return sorted({name for name, _ in added})


def _uses(module: ast.Module) -> Iterator[tuple[str, str]]:
    """Each dangerous name, with the code that uses it."""
    aliases: dict[str, set[str]] = {}
    for local, name in _imports(module):
        aliases.setdefault(local, set()).add(name)
        # `import os` is let through for the sake of os.path. Each use of it is looked at below.
        if local == "*" or (_dangerous(name) and not any(one.startswith(f"{name}.") for one in _HARMLESS)):
            yield f"import {name}", ""
    parents = {child: node for node in ast.walk(module) for child in ast.iter_child_nodes(node)}
    for node, parent in parents.items():
        used = ast.dump(parent if isinstance(parent, ast.Call) else node) if _is_reference(node) else ""
        if isinstance(node, ast.Attribute) and node.attr in _ATTRIBUTES:
            yield f".{node.attr}", used
        if used and not isinstance(parent, ast.Attribute):
            yield from ((name, used) for name in _meanings(node, aliases) if _dangerous(name))
        if isinstance(node, ast.Call) and (call := _dangerous_call(node)):
            yield call, ast.dump(node)


def _is_reference(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))


def _imports(module: ast.Module) -> Iterator[tuple[str, str]]:
    """Each local name, and what it stands for."""
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or "", alias.name
                yield "" if alias.asname else top, top
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield alias.asname or alias.name, f"{'.' * node.level}{node.module or ''}.{alias.name}"


def _meanings(node: ast.AST, aliases: dict[str, set[str]]) -> set[str]:
    if isinstance(node, ast.Attribute):
        return {f"{name}.{node.attr}" for name in _meanings(node.value, aliases)}
    if not isinstance(node, ast.Name):
        return set()
    # A variable called `code` or `requests` is not that module unless the file imports it.
    built_in = {node.id} if node.id == "__builtins__" or hasattr(builtins, node.id) else set()
    return aliases.get(node.id, set()) | built_in


def _dangerous(name: str) -> bool:
    parts = name.split(".")
    within = {".".join(parts[:length]) for length in range(1, len(parts) + 1)}
    return bool(within & _DANGEROUS) and not within & _HARMLESS


def _dangerous_call(call: ast.Call) -> str | None:
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    if name in _BY_NAME and isinstance(call.func, ast.Name):
        wanted = call.args[1] if len(call.args) > 1 else None
        if not isinstance(wanted, ast.Constant) or wanted.value in _ATTRIBUTES:
            return f"{name} with a computed or private name"
    if name == "open":
        # Path.open takes the mode first, and the others after the file.
        modes = call.args[1:2] or (call.args[:1] if isinstance(call.func, ast.Attribute) else [])
        modes += [keyword.value for keyword in call.keywords if keyword.arg in ("mode", None)]
        if any(not isinstance(mode, ast.Constant) or mode.value not in ("r", "rb", "rt") for mode in modes):
            return "open for writing"
    return None
