import json

from tests.auditing import draw


def test_export_takes_the_filters_of_trajectories(command, send, access):
    shared = {"task": "退款", "tenant": "甲", "features": {"vip": True}, "outcome": 0}
    send(*(shared | {"id": str(day), "started_at": f"2026-01-0{day}T23:00:00Z"} for day in (1, 2, 3)))

    def exported(*options):
        return {
            run["id"]: run.get("outcome")
            for run in json.loads(command("export", "runs", "--json", *options).stdout)
        }

    assert exported("--tenant=甲", "--feature=vip=true", "--since=2026-01-02", "--until=2026-01-02") == {
        "2": 0
    }
    assert exported("--user=nobody") == exported("--outcome=passed") == {}
    assert command("export", "runs", "--csv").stdout.count("退款") == 3

    draw(access, size=3)
    assert exported("--search=退款") == dict.fromkeys("123")
    done = command("export", "runs", "--outcome=failed")
    assert (done.stdout, done.stderr[:30]) == ("", "3 runs waiting for your label ")
    assert exported() == dict.fromkeys("123", 0)
