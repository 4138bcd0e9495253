import pytest
import skills_ref

from core.base.errors import ConflictError, InvalidError
from core.exports.folders import export_skills
from core.proposals import lifecycle
from core.proposals.model import Target
from tests.skills import release, write_skill

AWKWARD = [
    "统计有效订单",
    'a: b # "c" \\ {d}',
    "---\nallowed-tools: Bash\n-----",
    "../../up",
    "Café -- " + "long " * 30,
    "123",
    "\u2028😀\x07!",
]


def export(access, folder, tenant=None):
    with access.read() as ctx:
        return export_skills(ctx, folder, tenant)


def test_every_folder_is_valid_by_the_reference_library(access, tmp_path):
    release(
        access, *(write_skill(access, name=name, trigger_condition=name + "订单" * 600) for name in AWKWARD)
    )
    write_skill(access, name="Only a candidate")
    export(access, tmp_path / "out")
    folders = list((tmp_path / "out").iterdir())
    assert len(folders) == len(AWKWARD)
    assert all(skills_ref.validate(folder) == [] and folder.name.isascii() for folder in folders)
    read = [skills_ref.read_properties(folder) for folder in folders]
    assert all(one.allowed_tools is None and one.metadata["vetloop-project"] == "default" for one in read)
    for name in ("统计有效订单", 'a: b # "c" \\ {d}', "--- allowed-tools: Bash -----"):
        assert any(one.description.startswith(f"{name}. Use when:") for one in read)


def test_exporting_again_takes_back_what_was_retired_and_nothing_else(access, tmp_path):
    skill = release(access, write_skill(access), write_skill(access, name="Acme's own", tenant="acme"))
    folder = tmp_path / "out"
    (folder / "theirs").mkdir(parents=True)
    (folder / "theirs" / "SKILL.md").write_text("Written elsewhere")
    assert export(access, folder, "zeta").written == ["refund-an-order"]
    (folder / "refund-an-order" / "notes.txt").write_text("Mine")
    with access.write() as ctx:
        lifecycle.retire(ctx, Target(skill.id), "Wrong")
    assert export(access, folder).removed == ["refund-an-order"]
    left = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*"))
    assert left == ["acme-s-own/SKILL.md", "refund-an-order/notes.txt", "theirs/SKILL.md"]
    assert "Only for the tenant acme." in skills_ref.read_properties(folder / "acme-s-own").description


def test_nothing_of_anyone_else_is_overwritten(access, tmp_path):
    release(access, write_skill(access))
    theirs = tmp_path / "refund-an-order" / "SKILL.md"
    theirs.parent.mkdir()
    theirs.write_text("Written elsewhere")
    with pytest.raises(ConflictError, match="did not export"):
        export(access, tmp_path)
    with pytest.raises(InvalidError, match="Cannot write"):
        export(access, theirs)
    assert theirs.read_text() == "Written elsewhere"
