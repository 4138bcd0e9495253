"""Approved skills as folders under the Agent Skills specification: https://agentskills.io/specification."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.base.errors import ConflictError, InvalidError
from core.base.text import as_text, opening
from core.base.workspace import Context
from core.guidance.matching import SCOPE
from core.proposals.facts import facts_of
from core.proposals.lineage import sources
from core.proposals.model import Revision
from core.proposals.skill_library import approved_skills, slugs
from core.proposals.skills import Skill

_FILE = "SKILL.md"
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True)
class Exported:
    """What an export changed, as names of folders.

    `removed` held skills of this project that the export no longer has.
    """

    written: list[str]
    removed: list[str]


def skill_files(ctx: Context, tenant: str | None = None) -> dict[str, str]:
    """The text of each SKILL.md, by the name of its folder."""
    revisions = approved_skills(ctx, tenant)
    names = slugs({one.id: one.content["name"] for one in revisions})
    return dict(sorted((names[one.id], _document(ctx, one, names[one.id])) for one in revisions))


def skills_as_zip(ctx: Context, tenant: str | None = None) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, document in skill_files(ctx, tenant).items():
            archive.writestr(f"{name}/{_FILE}", document)
    return packed.getvalue()


def export_skills(ctx: Context, folder: Path, tenant: str | None = None) -> Exported:
    """Write each approved skill to a folder of its own in `folder`.

    A skill retired since the last export goes from the folder too. Others' files are left alone.
    """
    files = skill_files(ctx, tenant)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        present = {path.parent.name: path.read_bytes() for path in folder.glob(f"*/{_FILE}")}
        mark = _project_line(ctx).encode()
        ours = {name for name, content in present.items() if mark in content.splitlines()}
        if taken := files.keys() & present.keys() - ours:
            raise ConflictError(
                f"{folder / min(taken)} holds a skill that this project did not export. "
                "Move it, or choose another folder."
            )
        for name, document in files.items():
            (folder / name).mkdir(exist_ok=True)
            (folder / name / _FILE).write_bytes(document.encode())
        for name in (removed := sorted(ours - files.keys())):
            (folder / name / _FILE).unlink()
            with suppress(OSError):  # It holds files that someone added.
                (folder / name).rmdir()
    except OSError as error:
        raise InvalidError(f"Cannot write to {error.filename or folder}: {error.strerror}.") from error
    return Exported(list(files), removed)


def _document(ctx: Context, revision: Revision, name: str) -> str:
    skill = Skill.model_validate(revision.content)
    description = " ".join([f"{skill.title}.", *_scope(skill), f"Use when: {skill.trigger_condition}"])
    # `allowed-tools` is left out, since it would let an agent call those tools without asking.
    head = [
        f"name: {_quoted(name)}",
        f"description: {_quoted(opening(description, _LONGEST_DESCRIPTION))}",
        "metadata:",
        _project_line(ctx),
        f"  vetloop-id: {_quoted(revision.id)}",
        f'  vetloop-revision: "{revision.number}"',
    ]
    facts = [fact.name for fact in facts_of(ctx, [revision, *sources(ctx, revision)])]
    keywords = [f"The task mentions one of: {', '.join(skill.keywords)}."] if skill.keywords else []
    sections = {
        "When to use it": [_item("-", line) for line in (skill.trigger_condition, *keywords, *_scope(skill))],
        "Limits": [_item("-", skill.limits)] if skill.limits else [],
        "Steps": [_item(f"{number}.", step) for number, step in enumerate(skill.steps, 1)],
        "Inputs": [f"- `{{{{{name}}}}}`: take it from the task." for name in skill.inputs],
        "Check before you answer": [_item("-", check) for check in skill.checks],
        "Verified runs": [
            f"- {' → '.join(one.tools)}: scored {one.outcome:.2g} of 1" for one in skill.verified
        ],
        "Facts that it depends on": [_item("-", fact) for fact in facts],
    }
    body = [f"## {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if lines]
    return "\n\n".join(["\n".join(["---", *head, "---"]), f"# {skill.title}", *body]) + "\n"


def _scope(skill: Skill) -> Iterator[str]:
    for name in SCOPE:
        if value := getattr(skill, name):
            yield f"Only for the {name.replace('_', ' ')} {value}."
    for name, wanted in skill.features.items():
        yield f"Only where {name} is {as_text(wanted)}."


def _item(marker: str, content: object) -> str:
    """A Markdown list item. Further lines are indented, so that they stay in their item."""
    return f"{marker} " + f"\n{' ' * (len(marker) + 1)}".join(str(content).splitlines())


def _project_line(ctx: Context) -> str:
    return f"  vetloop-project: {_quoted(ctx.access.project)}"


def _quoted(text: str) -> str:
    """The text as a quoted YAML string.

    A JSON string is a YAML one. Three hyphens are escaped, since readers end the front matter there.
    """
    printable = "".join(character if character.isprintable() else " " for character in text)
    return re.sub("-(?=--)", r"\\u002d", json.dumps(printable, ensure_ascii=False))
