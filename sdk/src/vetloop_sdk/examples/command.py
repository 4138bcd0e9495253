"""The command line that the example agents share."""

import argparse
import os
from collections.abc import Callable, Iterable
from dataclasses import replace

from vetloop_sdk import Task
from vetloop_sdk.agent import Agent, OpenAIModel

Graded = tuple[Task, Callable[[str], bool] | None]


def parser(description: str | None, project: str, *, needs_model: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--model", required=needs_model, help="the model's name at the endpoint")
    options.add_argument("--base-url", help="an OpenAI-compatible endpoint (default: OPENAI_BASE_URL)")
    options.add_argument("--url", help="the Vetloop server (default: VETLOOP_URL)")
    options.add_argument("--project", default=os.environ.get("VETLOOP_PROJECT") or project)
    options.add_argument("--tasks", type=int, default=5, help="how many tasks to do")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--temperature", type=float)
    options.add_argument("--options", type=int, default=3, help="moves to weigh at a time; 1 is quickest")
    options.add_argument("--max-seconds", type=float, default=300, help="the time limit for each task")
    return options


def model(arguments: argparse.Namespace) -> OpenAIModel:
    from openai import OpenAI

    key = os.environ.get("OPENAI_API_KEY")
    if not (key or arguments.base_url or os.environ.get("OPENAI_BASE_URL")):
        raise SystemExit("Set OPENAI_API_KEY, or name a local endpoint with --base-url.")
    options = {} if arguments.temperature is None else {"temperature": arguments.temperature}
    return OpenAIModel(
        OpenAI(base_url=arguments.base_url, api_key=key or "none"), arguments.model, None, options
    )


def work_through(agent: Agent, tasks: Iterable[Graded], arguments: argparse.Namespace) -> None:
    from openai import APIError

    limits = replace(agent.limits, max_options=arguments.options, max_seconds=arguments.max_seconds)
    agent = replace(agent, limits=limits)
    outcomes = []
    for task, grade in tasks:
        try:
            result = agent.run(task, grade=grade)
        except APIError as error:
            raise SystemExit(f"The model's endpoint failed: {error}") from error
        mark = {None: "done ", 0: "wrong", 1: "right"}[
            None if result.outcome is None else int(result.outcome)
        ]
        print(f"{mark}  {task.text}  →  {result.error or result.output}", flush=True)
        outcomes += [] if result.outcome is None else [result.outcome]
    if outcomes:
        print(f"{sum(outcomes):g} of {len(outcomes)} right")
