"""Make 24 from four numbers by search. A model values the moves or, without --model, a rule of thumb."""

import ast
import operator
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import combinations_with_replacement, permutations
from typing import Literal

from pydantic import BaseModel, Field

from vetloop_sdk import Backend, Task, Vetloop
from vetloop_sdk.agent import (
    Action,
    Agent,
    Beam,
    Call,
    Contract,
    Episode,
    FunctionTool,
    Greedy,
    Model,
    Path,
    Planner,
    Planning,
    Prompt,
    Reply,
    TreeSearch,
    Value,
    model_value,
)
from vetloop_sdk.examples import command

TARGET = 24
DEFAULT_BUDGET = 150
PLANNERS: dict[str, Planner] = {"greedy": Greedy(), "beam": Beam(), "mcts": TreeSearch()}
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
INSTRUCTIONS = "Combine the numbers with + - * and /, using each once, to make 24."

Sign = Literal["+", "-", "*", "/"]
SIGNS: tuple[Sign, ...] = ("+", "-", "*", "/")


class Move(BaseModel):
    terms: list[str] = Field(description="the expressions that are left")
    first: int = Field(description="the position of one term, from 0")
    sign: Sign = Field(description="the operation")
    second: int = Field(description="the position of another term")

    def result(self) -> list[str]:
        rest = [term for at, term in enumerate(self.terms) if at not in (self.first, self.second)]
        return [*rest, f"({self.terms[self.first]} {self.sign} {self.terms[self.second]})"]


COMBINE = Contract(
    "combine",
    Move,
    returns="the expressions that are left afterwards",
    use_when="more than one term is left",
    avoid_when="one term is left",
    example={"terms": ["4", "6"], "first": 0, "sign": "*", "second": 1},
)


@lru_cache(maxsize=50_000)
def evaluate(expression: str) -> Fraction:
    def value(node: ast.expr) -> Fraction:
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return Fraction(node.value)
        if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
            return Fraction(OPERATORS[type(node.op)](value(node.left), value(node.right)))
        raise ValueError(f"{expression} is not plain arithmetic")

    return value(ast.parse(expression, mode="eval").body)


def _results(a: Fraction, b: Fraction) -> set[Fraction]:
    return {a + b, a - b, b - a, a * b} | {x / y for x, y in ((a, b), (b, a)) if y}


def solvable(numbers: Sequence[Fraction]) -> bool:
    if len(numbers) == 1:
        return numbers[0] == TARGET
    return any(
        solvable([*numbers[:i], *numbers[i + 1 : j], *numbers[j + 1 :], result])
        for j in range(len(numbers))
        for i in range(j)
        for result in _results(numbers[i], numbers[j])
    )


@dataclass(frozen=True)
class Puzzle:
    numbers: tuple[int, ...]

    @property
    def task(self) -> Task:
        numbers = " ".join(map(str, self.numbers))
        return Task(f"Make {TARGET} from {numbers}", f"game24-{numbers.replace(' ', '-')}", "game24")

    def grade(self, output: str) -> bool:
        try:
            return evaluate(output) == TARGET and sorted(map(int, _numbers(output))) == sorted(self.numbers)
        except (SyntaxError, ValueError, ZeroDivisionError):
            return False


def generate_puzzles(count: int, seed: int = 0) -> list[Puzzle]:
    """Different hands of four numbers from 1 to 13, each with a solution. There are 1,362 in all."""
    hands = list(combinations_with_replacement(range(1, 14), 4))
    random.Random(seed).shuffle(hands)
    good = (Puzzle(hand) for hand in hands if solvable([Fraction(number) for number in hand]))
    return [puzzle for _, puzzle in zip(range(count), good, strict=False)]


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def _terms(episode: Episode, imagined: Path) -> list[str]:
    """What is left after the real moves and then the imagined ones."""
    moves = [call for action in imagined for call in action.calls if call.tool == COMBINE.name]
    if moves:
        return Move(**moves[-1].arguments).result()
    made = episode.memory.succeeded()
    return list(made[-1].output) if made else _numbers(episode.memory.task.text)[-4:]


def _legal_moves(terms: list[str]) -> Iterator[Action]:
    for first, second in permutations(range(len(terms)), 2):
        a, b = evaluate(terms[first]), evaluate(terms[second])
        for sign in SIGNS:
            if (sign in "+*" and first > second) or (sign == "/" and not b):
                continue
            move = Move(terms=terms, first=first, sign=sign, second=second)
            left = [evaluate(term) for term in move.result()]
            name = f"{a} {sign} {b} = {left[-1]} (left: {' '.join(map(str, sorted(left)))})"
            yield Action((Call(COMBINE.name, move.model_dump()),), ends_stage=len(left) == 1, name=name)


def propose(episode: Episode, imagined: Path) -> list[Action]:
    terms = _terms(episode, imagined)
    if len(terms) == 1:
        return [Action((Call("answer", {"text": terms[0].removeprefix("(").removesuffix(")")}),))]
    return list(_legal_moves(terms))


def rule_of_thumb(episode: Episode, path: Path) -> float:
    """A path's value, from the numbers that it leaves.

    Exact for one number. For two, how near one operation gets. For three, how many divide 24.
    """
    left = [evaluate(term) for term in _terms(episode, path)]
    if len(left) == 1:
        return float(left[0] == TARGET)
    if len(left) == 2:
        return 1 / (1 + float(min(abs(result - TARGET) for result in _results(*left))))
    return 0.2 + 0.2 * sum(n > 0 and n.denominator == 1 and TARGET % n == 0 for n in left)


class NoModel:
    name = "rule-of-thumb"

    def complete(self, prompt: Prompt, /) -> Reply:
        raise RuntimeError(f"This solver has no model to {prompt.purpose} with")


def solver(
    backend: Backend,
    planner: Planner,
    budget: int = DEFAULT_BUDGET,
    value: Value = rule_of_thumb,
    model: Model | None = None,
) -> Agent:
    planning = Planning(planner, propose, value, depth=3, budget=budget, commit=True, stages=("combine",))
    return Agent(model or NoModel(), backend, [FunctionTool(COMBINE, Move.result)], INSTRUCTIONS, planning)


def main() -> None:
    parser = command.parser(__doc__, "game24", needs_model=False)
    parser.add_argument("--planner", choices=PLANNERS, default="beam")
    parser.add_argument("--budget", type=int, default=DEFAULT_BUDGET, help="evaluations for each search")
    arguments = parser.parse_args()
    model = command.model(arguments) if arguments.model else None
    puzzles = generate_puzzles(arguments.tasks, arguments.seed)
    with Vetloop(arguments.url, arguments.project) as vetloop:
        value = model_value if model else rule_of_thumb
        agent = solver(vetloop, PLANNERS[arguments.planner], arguments.budget, value, model)
        command.work_through(agent, [(puzzle.task, puzzle.grade) for puzzle in puzzles], arguments)


if __name__ == "__main__":
    main()
