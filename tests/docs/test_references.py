"""Whatever the manual names is there: pages, headings, routes and scripts."""

import re

import pytest

from api import api
from tests.manual import PAGES, ROOT, prose_of, shell_lines, text_of

ROUTES = [
    (method.upper(), path.split("/")[1:])
    for path, methods in (api.openapi()["paths"] | {api.openapi_url: ["get"]}).items()
    for method in methods
]
METHOD, PATH = "GET|POST|PATCH|PUT|DELETE", r"(?:/[\w{}.-]+)+"


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    return [(((ROOT / page).parent / file).resolve() if file else ROOT / page, at) for file, at in found]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{at}"
        for file, at in links(page)
        if not file.exists() or (at and at not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) - {file for file, _ in links("README.md")} == set()


def named_routes(page):
    """Each with its method, if any, and whether its path is given from the start."""
    # Models' endpoints have a /v1 too, but nothing follows it in their addresses.
    for method, path in re.findall(rf"(?:({METHOD}) )?(?:/v1|\$API)({PATH})", text_of(page)):
        yield method, path.rstrip("."), True
    for line in prose_of(page).splitlines():
        if re.search(rf"`({METHOD}) ", line):
            for method, path in re.findall(rf"`(?:({METHOD}) )?(?:\.\.\.)?(?!/v1)({PATH})", line):
                yield method, path, False


def exists(method, path, from_start):
    """Without a method, a path may also stand for the routes below it."""
    named = path.split("/")[1:]

    def fits(part):
        return len(part) == len(named) and all(
            ours == theirs or (ours[0] == "{" and not re.fullmatch("[a-z-]+", theirs))
            for ours, theirs in zip(part, named, strict=True)
        )

    return any(
        fits(route[start:] if method else route[start : start + len(named)])
        for ours, route in ROUTES
        if method in ("", ours)
        for start in range(1 if from_start else len(route))
    )


@pytest.mark.parametrize("page", PAGES)
def test_the_routes_that_are_named_exist(page):
    assert [route[:2] for route in named_routes(page) if not exists(*route)] == []


def test_a_wrong_route_would_be_noticed():
    assert exists("POST", "/experiences/ID/approve", True)
    wrong = [("GET", "/traces"), ("POST", "/approve"), ("POST", "/draft"), ("GET", "/trials/latest")]
    assert not any(exists(method, path, True) for method, path in wrong)


@pytest.mark.parametrize("page", PAGES)
def test_the_scripts_and_targets_that_are_named_exist(page):
    modules = re.findall(r"python -m ((?:benchmarks|tests|vetloop_sdk)[\w.]*\w)", text_of(page))
    files = re.findall(r"\b(?:api|benchmarks|cli|core|db|pages|tests)/[\w/]+\.py", text_of(page))
    for name in [
        module.replace(".", "/").replace("vetloop_sdk", "sdk/src/vetloop_sdk") for module in modules
    ]:
        files.append(f"{name}/__main__.py" if (ROOT / name).is_dir() else f"{name}.py")
    assert [file for file in files if not (ROOT / file).is_file()] == []
    targets = {words[1] for words in shell_lines(page) if words[0] == "make"}
    assert targets <= set(re.findall(r"^([\w-]+):", text_of("Makefile"), re.MULTILINE))
