"""A report as HTML: the part that the page shows, and the same part as a file that needs nothing else."""

import re
from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from core.reports.document import Document, Link

_ASSETS = Path(__file__).parents[2] / "assets"
_TEMPLATES = Environment(
    loader=FileSystemLoader(_ASSETS / "report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _whole_dates(text: str) -> Markup:
    """The text, escaped, with its dates marked so that no line breaks inside one."""
    return Markup(_DATE.sub(r"<time>\g<0></time>", str(escape(text))))


_TEMPLATES.filters.update(place="{:.2%}".format, whole_dates=_whole_dates)


def as_fragment(document: Document, address_of: Callable[[Link], str] | None = None) -> Markup:
    """The report without its styles. It has links only if `address_of` says where they lead."""
    return Markup(_TEMPLATES.get_template("report.html").render(document=document, address_of=address_of))


def as_file(document: Document) -> bytes:
    """One HTML document to open, print or mail. It has no script, and fetches nothing."""
    styles = Markup((_ASSETS / "styles" / "report.css").read_text("utf-8"))
    page = _TEMPLATES.get_template("file.html")
    return page.render(title=document.title, styles=styles, report=as_fragment(document)).encode()
