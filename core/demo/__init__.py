"""A project to try Vetloop on. Its runs are real runs of the SDK's order agent, on a scripted model."""

from core.demo.story import fill_demo

__all__ = ["fill_demo"]
