"""A scratch repository with a fault in it, and what a model might offer for it."""

import json
import subprocess
import sys

from core.patches.repository import Repository
from core.proposals import lifecycle
from core.proposals.patches import Patch

AGENT = '''"""A shop's agent."""


def valid_orders(orders):
    return len(orders)
'''
OLD_TEST = """import unittest

from agent.orders import valid_orders


class Orders(unittest.TestCase):
    def test_none(self):
        self.assertEqual(valid_orders([]), 0)
"""
NEW_TEST = OLD_TEST.replace("[]), 0", '["paid", "unpaid"]), 1')
SETTINGS = f"""[improve]
allow = ["agent/**", "tests/**", "pyproject.toml"]
protect = ["agent/billing.py"]
test = "python -m unittest discover -s tests"
python = {json.dumps(sys.executable)}
"""
FILES = {
    "agent/orders.py": AGENT,
    "agent/billing.py": "RATE = 1\n",
    "agent/limits.json": '{"steps": 5}\n',
    "agent/提示.txt": "你是客服。\r\n请先查询订单。\r\n",
    "deploy.py": "TARGET = 1\n",
    "pyproject.toml": "[project]\n",
    "tests/test_orders.py": OLD_TEST,
    "vetloop.toml": SETTINGS,
}
FAILED_RUN = {
    "id": "r-1",
    "task": "How many valid orders?",
    "version": "v1",
    "error": "Wrong count",
    "outcome": 0,
}


def git(folder, *arguments):
    identity = [
        "-c",
        "user.name=reviewer-1",
        "-c",
        "user.email=reviewer-1@example.com",
        "-c",
        "commit.gpgSign=false",
    ]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments]).decode()


def scratch_repository(folder):
    for path, text in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    (folder / "agent/link.py").symlink_to("../deploy.py")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    return folder


def offer(replace='orders.count("paid")', find="len(orders)", path="agent/orders.py", **others):
    return {
        "summary": "Count only paid orders",
        "rationale": "Unpaid orders were counted as valid.",
        "confidence": 0.9,
        "run_ids": ["r-1", "made-up"],
        "edits": [{"path": path, "find": find, "replace": replace}],
        "test_path": "tests/test_paid.py",
        "test_code": NEW_TEST,
    } | others


def propose_patch(access, folder, tamper=str, **others):
    """A candidate as the command would store it, without the time that a sandbox takes."""
    repository, offered = Repository(folder), offer()
    mended = AGENT.replace("len(orders)", offered["edits"][0]["replace"])
    tree = repository.tree_with({"agent/orders.py": mended, offered["test_path"]: NEW_TEST})
    fields = {name: offered[name] for name in ("summary", "rationale", "confidence", "test_path")}
    fields |= {"model": "small", "baseline": "v1", "repository": folder.name, "base": repository.head}
    fields |= {"diff": tamper(repository.diff(tree)), "tree": tree}
    fields |= {"test_command": "python -m unittest", "test_output": "OK", "test_fails_without": True}
    with access.write() as ctx:
        return lifecycle.propose(ctx, Patch(**fields | others))
