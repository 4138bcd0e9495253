"""Every refusal that needs no test run. What passes becomes a git tree and its diff.

A patch is refused for these reasons, some of which `proposing` checks:

- Outside the allow-list: it edits a link, or anything but an allowed .py, .json, .toml, .txt or .md file in
  UTF-8. Its test is the only file that it may add.
- Protected file: it edits what `protect` names, a dotfile, vetloop.toml, a build or dependency file, or a
  file that is named like a secret.
- Existing test: it edits or replaces a test or a conftest.py.
- No test, or too many: it has no test, or comes after the third.
- Too large: it exceeds a limit. Every 200 characters of a line count as one more line.
- Does not apply: the text to replace is not in the file exactly once.
- Does not parse: it would break a Python, JSON or TOML file.
- Dangerous: it adds invisible characters, or code that starts processes, evaluates text, unpickles, reads the
  environment, writes files or uses the network. Changing the arguments of such a call counts.
- Private text: the privacy rules would remove part of its diff.
- Low confidence: it is below `min_confidence`, or has no rationale.
- Tried before: the same change reached the sandbox before, whatever its spacing, comments or test.
- Tests failed: they fail or run out of time.
"""

import ast
import json
import re
import tomllib
from dataclasses import dataclass
from difflib import SequenceMatcher

from core.base.text import counted, digest, opening
from core.patches.danger import added_dangers
from core.patches.offers import Offer, RefusedError
from core.patches.repository import GitError, Repository
from core.patches.settings import ImproveSettings
from core.patches.sources import Sources
from core.proposals.experiences import LONGEST_TEXT
from core.runs.redaction import Redactor

_CHARACTERS_A_LINE = 200
_PATH_SHOWN = 100
_TEST_NAME = re.compile(r"(?:\w{1,100}/){0,5}test_\w{1,100}\.py", re.ASCII)
# Controls, and marks that hide text or turn it around: a reviewer would not see what runs.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)


@dataclass(frozen=True)
class Checked:
    offer: Offer
    tree: str
    diff: str
    # Of the change to the code alone, whatever its spacing, comments, wording and test.
    fingerprint: str


@dataclass(frozen=True)
class Checks:
    repository: Repository
    sources: Sources
    settings: ImproveSettings
    redactor: Redactor

    def check(self, offer: Offer) -> Checked:
        """Check an offer and return it with its tree and diff, or raise `RefusedError`."""
        self._check_claims(offer)
        self._check_paths(offer)
        old, new = self.sources.editable, self._edited(offer)
        changes = {path: _changed_lines(old[path], text) for path, text in new.items()}
        self._check_size(offer, changes)
        for path, text in (new | {offer.test_path: offer.test_code}).items():
            _check_content(path, old.get(path, ""), text)
        try:
            tree = self.repository.tree_with(new | {offer.test_path: offer.test_code})
        except GitError as error:
            raise RefusedError("does not apply", str(error)) from error
        diff = self.repository.diff(tree)
        hunks = "\n".join(line[1:] for line in diff.split("\n") if line.startswith(("+", "-", " ", "@")))
        if self.redactor.text(hunks) != hunks:
            raise RefusedError("private text", "Its diff holds text that the privacy rules remove.")
        gist = {path: [_gist(path, lines) for lines in sides] for path, sides in changes.items()}
        return Checked(offer, tree, diff, digest(gist))

    def _check_claims(self, offer: Offer) -> None:
        least = self.settings.min_confidence
        if not least <= offer.confidence <= 1:
            raise RefusedError(
                "low confidence", f"Its confidence is {offer.confidence:g}. It takes {least:g} to 1."
            )
        for words in (offer.summary, offer.rationale):
            if not any(map(str.isalnum, words)) or "\0" in words:
                raise RefusedError("low confidence", "It comes without a readable summary and rationale.")
            if len(self.redactor.text(words)) > LONGEST_TEXT:
                raise RefusedError("too large", f"Its explanation is over {LONGEST_TEXT:,} characters.")

    def _check_paths(self, offer: Offer) -> None:
        tests = {path.casefold() for path in self.sources.tests}
        for path in [*(edit.path for edit in offer.edits), offer.test_path]:
            if path.casefold() in tests:
                raise RefusedError("existing test", f"It changes {path}, which is part of the tests.")
            if path in self.sources.protected:
                raise RefusedError("protected file", f"It changes {path}, which is protected.")
        for edit in offer.edits:
            if edit.path not in self.sources.editable:
                named = opening(ascii(edit.path), _PATH_SHOWN)
                raise RefusedError("outside the allow-list", f"It changes {named}, which is not allowed.")
        folder = self.settings.test_prefix
        if not offer.test_code.strip():
            raise RefusedError("no test", "It comes without a test.")
        if not (offer.test_path.startswith(folder) and _TEST_NAME.fullmatch(offer.test_path[len(folder) :])):
            raise RefusedError("outside the allow-list", f"Its test is not a file {folder}test_NAME.py.")

    def _edited(self, offer: Offer) -> dict[str, str]:
        texts: dict[str, str] = {}
        for edit in offer.edits:
            text = texts.get(edit.path, self.sources.editable[edit.path])
            ending = "\r\n" if "\r\n" in text else "\n"
            find, replace = (re.sub(r"\r?\n", ending, part) for part in (edit.find, edit.replace))
            if (found := text.count(find)) != 1:
                why = f"The text to replace stands {counted(found, 'time')} in {edit.path}, and not once."
                raise RefusedError("does not apply", why)
            texts[edit.path] = text.replace(find, replace)
        if changed := {path: text for path, text in texts.items() if text != self.sources.editable[path]}:
            return changed
        raise RefusedError("does not apply", "It changes no code.")

    def _check_size(self, offer: Offer, changes: dict[str, tuple[list[str], list[str]]]) -> None:
        lines = [line for sides in changes.values() for side in sides for line in side]
        sizes = [
            (len(changes), self.settings.max_files, "files"),
            (_length(lines), self.settings.max_lines, "lines"),
            (_length(offer.test_code.splitlines()), self.settings.max_test_lines, "lines of tests"),
        ]
        for size, most, what in sizes:
            if size > most:
                raise RefusedError("too large", f"It changes {size:,} {what}, and the limit is {most:,}.")


def _length(lines: list[str]) -> int:
    """The number of lines. A very long line counts as several."""
    return sum(1 + len(line) // _CHARACTERS_A_LINE for line in lines)


def _changed_lines(before: str, after: str) -> tuple[list[str], list[str]]:
    """The lines removed and the lines added."""
    old, new = before.split("\n"), after.split("\n")
    blocks = [block for block in SequenceMatcher(None, old, new).get_opcodes() if block[0] != "equal"]
    return (
        [line for _, start, end, _, _ in blocks for line in old[start:end]],
        [line for _, _, _, start, end in blocks for line in new[start:end]],
    )


def _gist(path: str, lines: list[str]) -> str:
    if path.endswith(".py"):
        lines = [re.sub(r"""(?:^|\s)#[^'"]*$|^\s*#.*""", "", line).replace("'", '"') for line in lines]
    return "".join("".join(lines).split())


def _check_content(path: str, before: str, after: str) -> None:
    if any(
        _UNSEEN.search(line.removesuffix("\r").lstrip("\ufeff")) for line in _changed_lines(before, after)[1]
    ):
        raise RefusedError("dangerous", f"It adds invisible characters to {path}.")
    try:
        if path.endswith(".py"):
            _check_python(path, before, after)
        elif path.endswith((".json", ".toml")):
            (json.loads if path.endswith(".json") else tomllib.loads)(after.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise RefusedError(
            "does not parse", f"{path} would not parse: {opening(str(error), 200)}."
        ) from error


def _check_python(path: str, before: str, after: str) -> None:
    # As bytes, so that a declared encoding is read the way that Python will read it.
    new = ast.parse(after.encode(), path)
    compile(new, path, "exec", dont_inherit=True)
    try:
        old = ast.parse(before.encode())
    except SyntaxError:
        old = ast.parse("")
    if dangers := added_dangers(old, new):
        raise RefusedError("dangerous", f"It adds {opening(', '.join(dangers), 200)} to {path}.")
