"""`vetloop diagnose`."""

import typer

from vetloop.common import AsJson, Project, open_project, print_json, say

commands = typer.Typer()


@commands.command()
def diagnose(project: Project = "default", as_json: AsJson = False) -> None:
    """Look for problems in the last eight weeks of runs, and suggest adjustments."""
    from core.monitoring import diagnosing

    found = diagnosing.readout(open_project(project), fresh=True)
    if as_json:
        print_json(found)
        return
    lines = [] if found["findings"] else ["No open problem was found.", ""]
    for one in found["findings"]:
        figures = (
            f"  {figure['label']}: {figure['shown']} ({figure['detail']})" for figure in one["figures"]
        )
        lines += [one["headline"], f"  {one['detail']}", *figures, f"  Next: {one['next_step']}", ""]
    lines += [f"Suggested in the draft ({one['tier']}): {one['title']}" for one in found["adjustments"]]
    say(*lines, found["basis"])
