import json

from core.proposals import facts
from tests.skills import refund_run, release, write_skill


def test_a_changed_fact_takes_a_skill_out_of_the_next_export(access, command, tmp_path):
    skill = release(access, write_skill(access))
    with access.write() as ctx:
        facts.depend_on(ctx, skill.id, ["退款政策"])
    folder = tmp_path / "skills"
    assert "Wrote 1 skill" in command("export", "skills", str(folder)).stdout
    assert json.loads(command("facts", "changed", "退款政策", "v2", "--json").stdout)["recheck"] == [skill.id]
    again = json.loads(command("export", "skills", str(folder), "--json").stdout)
    assert (again, list(folder.iterdir())) == ({"written": [], "removed": ["refund-an-order"]}, [])


def test_preferences_are_written_as_json_lines(send, command):
    send(refund_run(1), refund_run(1, id="r-2", outcome=0, output="No"))
    [line] = command("export", "preferences").stdout.splitlines()
    assert json.loads(line)["non_preferred_output"] == [{"role": "assistant", "content": "No"}]
