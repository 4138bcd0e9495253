import json
from html.parser import HTMLParser

import pytest

from core.base.errors import ForbiddenError, InvalidError
from core.gate import review
from core.reports.period import QUICK_PERIODS
from core.team.people import access_as
from tests.experiences import write
from tests.reporting import file_of, on, read, release_on, report_on, runs_on
from tests.team import PROXY, bearer, new_key, person, sign_in_set_to

HOSTILE = '"><script>alert(1)</script><img src=x> {{ 7 * 7 }} 退款'
MARCH = {"from": "2026-03-01", "to": "2026-03-07"}


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.attributes = set(), set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names.add(tag)
        self.attributes.update(name for name, _ in attrs)


def test_the_file_needs_nothing_and_shows_what_people_wrote_as_text(access, send):
    send(*runs_on(2, 10, 10, version="<img src=a>"), *runs_on(4, 15, 5, version=HOSTILE))
    release_on(access, 3, HOSTILE)
    proposal = write(access, advice=HOSTILE)
    with on(3), access.write() as ctx:
        review.approve(ctx, [proposal.target], HOSTILE)
    report = report_on(access, 1, 7)
    page = file_of(report)
    assert read(report).count(HOSTILE) >= 4
    assert "退款" in page
    assert not Tags(page).names & {"script", "img", "link", "a", "iframe", "object"}
    assert not Tags(page).attributes & {"src", "href"}
    assert "url(" not in page
    assert "@import" not in page
    assert "Task r" not in page + report.model_dump_json()


def test_a_project_without_runs_in_the_period_says_where_they_are(access, send):
    assert "This project has no runs yet" in read(report_on(access, 1, 7))
    send(*runs_on(20, 1, 0))
    assert "This period has no runs. The project's latest run is from 2026-03-20." in read(
        report_on(access, 1, 7)
    )


def test_the_routes_and_the_command_give_the_same_report(access, send, client, command, tmp_path):
    send(*runs_on(2, 15, 5, cost_usd=0.25))
    options = ["--from", MARCH["from"], "--to", MARCH["to"]]
    over_http = client.get("/report", params=MARCH).json()
    printed = json.loads(command("report", *options, "--json").stdout)
    assert printed | {"made_at": ""} == over_http | {"made_at": ""}
    assert (over_http["pass_rate"]["rate"]["value"], over_http["agent_costs"]["regular"]["usd"]) == (0.75, 5)

    reply = client.get("/report/file", params=MARCH)
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    assert (
        reply.headers["content-disposition"]
        == 'attachment; filename="vetloop-report-2026-03-01-to-2026-03-07.html"'
    )
    command("report", *options, "--out", tmp_path / "报告.html")
    for words in (
        reply.text,
        (tmp_path / "报告.html").read_text("utf-8"),
        command("report", *options).stdout,
    ):
        assert "75% of 20 runs passed" in words

    assert client.get("/report", params={"period": "last-decade"}).status_code == 400
    assert client.get("/report", params={"since": "2026-03-01"}).status_code in (400, 422)
    with pytest.raises(InvalidError, match="Cannot write"):
        command("report", "--out", tmp_path / "no folder" / "report.html")
    assert all(name in command("report", "--help").stdout for name in QUICK_PERIODS)


def test_only_those_who_may_read_the_project_get_its_report(access, send, client, workspace):
    send(*runs_on(2, 15, 5))
    assert report_on(person(access, "viewer"), 1, 7).runs == 20
    assert report_on(workspace.access("another", "reviewer-1"), 1, 7).runs == 0
    keys = [new_key(access, "read"), new_key(access, "metrics"), new_key(access, tenant="acme")]
    with sign_in_set_to(PROXY):
        for path in ("/report", "/report/file"):
            assert [client.get(path, headers=bearer(key)).status_code for key in keys] == [200, 403, 403]
    with pytest.raises(ForbiddenError):
        report_on(access_as(workspace, access.project, "stranger@example.com"), 1, 7)
