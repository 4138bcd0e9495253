"""The parts of the Trajectories page. Other pages show a run with `show_trajectory`."""

from pages.widgets.trajectory.transcript import show_trajectory

__all__ = ["show_trajectory"]
