"""The scope and fields of an experience or a skill, in the words that the pages use."""

from markupsafe import Markup

from core.base.text import as_text
from core.proposals.experiences import Scoped
from pages.widgets import text

FIELDS = {
    "advice": "Advice",
    "trigger_condition": "Applies when",
    "keywords": "Keywords",
    "examples": "Example tasks",
    "issue": "What went wrong",
    "layer": "Layer",
    "limits": "Limits",
    "recheck_when": "Recheck when",
    "expires": "Expires",
    "mandatory": "Mandatory",
    "task_type": "Task type",
    "features": "Features",
    "tenant": "Tenant",
    "user": "User",
    "stage": "Stage",
}
UNSERVED_LIMITS = "Limits (the agent does not see them)"
LAYERS = {
    "result": "The answer was wrong",
    "process": "The steps were wrong",
    "assumption": "A belief behind the steps was wrong",
}


def scope_badges(experience: Scoped) -> Markup:
    named = [(FIELDS[name], getattr(experience, name)) for name in ("tenant", "task_type", "user", "stage")]
    parts = [f"{name}: {value}" for name, value in named if value]
    parts += [f"{name} = {as_text(value)}" for name, value in experience.features.items()]
    shared = [] if experience.tenant else [text.badge("Shared by all tenants", "info")]
    return text.joined([*shared, *map(text.badge, parts)])


def in_words(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name} = {as_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(value)
    if value is None:
        return ""
    return ("Yes" if value else "No") if isinstance(value, bool) else as_text(value)
