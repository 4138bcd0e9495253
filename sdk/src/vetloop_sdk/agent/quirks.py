"""How an OpenAI-compatible endpoint differs from the usual, and how a chat request is changed to suit it.

Nothing here goes by a model's name, since names date. It is all learnt from what the endpoint says.
Vetloop's judge adapts with this too.

| The endpoint                              | From then on it gets                                |
| ----------------------------------------- | --------------------------------------------------- |
| Refuses one name for the output limit     | The other name                                      |
| Refuses `temperature`                     | None                                                |
| Refuses limits in a schema                | The schema without them                             |
| Insists on `strict`                       | A strict schema                                     |
| Refuses `json_schema`                     | JSON mode, or else the schema in the prompt alone   |
| Ignores the schema                        | The schema in the prompt as well                    |
| Spends the output limit on thinking       | 16,000 more tokens, or as many as it allows         |
| Thinks only when it streams               | `enable_thinking: false`                            |
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

Request = Mapping[str, Any]

THINKING_ROOM = 16_000
QUIRKS = {
    "max_completion_tokens": "It refuses max_tokens, so it gets max_completion_tokens.",
    "max_tokens": "It refuses max_completion_tokens, so it gets max_tokens.",
    "no_temperature": "It refuses a temperature, so it gets none.",
    "no_top_p": "It refuses top_p, so it gets none.",
    "strict": "It takes only a strict schema.",
    "no_limits": "It refuses limits on length and size in a schema, so they are left out.",
    "schema_in_prompt": "It needs the schema in the prompt.",
    "json_mode": "It refuses json_schema, so it gets JSON mode, with the schema in the prompt.",
    "no_format": "It refuses JSON mode, so only the prompt asks for JSON.",
    "thinking_off": "It thinks only when it streams, so its thinking is turned off.",
    "thinks": f"It spent its output limit on thinking, so it gets {THINKING_ROOM:,} more tokens.",
}
_LIMITS = {"minLength", "maxLength", "minItems", "maxItems", "minimum", "maximum", "multipleOf"}
_LIMITS |= {"exclusiveMinimum", "exclusiveMaximum", "uniqueItems"}
_ABOUT_FORMAT = re.compile(r"response.?format|schema|json.?(mode|object)|structured.?output", re.IGNORECASE)
_TOO_MANY = re.compile(
    r"too large|range|at most|maximum|less than|exceed|<=|greater than \d\d", re.IGNORECASE
)
# OpenAI refuses, and sends no empty reply, when the limit ends the thinking before the first word.
_OUT_OF_TOKENS = "output limit was reached"
# Groq refuses when the model's answer misses the format, which it takes all the same.
_BAD_GENERATION = re.compile(r"json_validate_failed|failed_generation")
_SHARED_WITH_PROMPT = re.compile(r"context (length|limit)|inputs?`? (tokens|length)")
_LIMIT_KEYS = ("max_tokens", "max_completion_tokens")
_SMALLEST_CAP = 1000
_SMALLEST_FIT = 250


@dataclass(frozen=True)
class Quirks:
    """What is known of one model: names from `QUIRKS`, and the highest output limit that it takes."""

    names: frozenset[str] = frozenset()
    most_output: int | None = None
    # The limit that may fit beside the prompt at hand. It says nothing of the next prompt.
    fitting_output: int | None = None

    def plus(self, *names: str) -> Self:
        outdated = _LIMIT_KEYS if set(names).intersection(_LIMIT_KEYS) else ()
        return replace(self, names=self.names.difference(outdated).union(names))

    def updated(self, newer: "Quirks") -> "Quirks":
        """What to remember, once a request has got through with `newer`."""
        return Quirks(self.plus(*newer.names).names, newer.most_output or self.most_output)

    def described(self) -> list[str]:
        cap = [f"It writes at most {self.most_output:,} tokens."] if self.most_output else []
        return [sentence for name, sentence in QUIRKS.items() if name in self.names] + cap

    def apply(self, request: Request) -> dict[str, Any]:
        """The request as this model takes it."""
        sent = {key: value for key, value in request.items() if f"no_{key}" not in self.names}
        if key := limit_key(sent):
            limit = sent.pop(key) + THINKING_ROOM * ("thinks" in self.names)
            key = next((name for name in _LIMIT_KEYS if name in self.names), key)
            sent[key] = min(limit, self.most_output or limit, self.fitting_output or limit)
        if "thinking_off" in self.names:
            sent["extra_body"] = {**sent.get("extra_body", {}), "enable_thinking": False}
        if described := sent["response_format"].get("json_schema"):
            if self.names & {"schema_in_prompt", "json_mode", "no_format"}:
                sent["messages"] = with_schema(sent["messages"], described["schema"])
            if self.names & {"strict", "no_limits"}:
                described = {**described, "schema": self._narrowed(described["schema"])}
            if "strict" in self.names:
                described = {**described, "strict": True}
            sent["response_format"] = {"type": "json_schema", "json_schema": described}
        if "json_mode" in self.names:
            sent["response_format"] = {"type": "json_object"}
        if "no_format" in self.names:
            del sent["response_format"]
        return sent

    def after_refusal(self, sent: Request, message: str) -> Self:
        """These quirks, with any that the endpoint's refusal of a request shows."""
        if _OUT_OF_TOKENS in message:
            return self.plus("thinks")
        if _BAD_GENERATION.search(message):
            return self.plus("schema_in_prompt")
        found = self.plus(
            *(f"no_{key}" for key in ("temperature", "top_p") if key in sent and key in message)
        )
        if "enable_thinking" in message:
            found = found.plus("thinking_off")
        if "response_format" in sent and _ABOUT_FORMAT.search(message):
            found = found.plus(self._next_format(sent["response_format"], message))
        if key := limit_key(sent):
            if _TOO_MANY.search(message):
                return found._with_lower_limit(sent[key], message)
            if key in message:
                return found.plus("max_completion_tokens" if key == "max_tokens" else "max_tokens")
        return found

    def _with_lower_limit(self, limit: int, message: str) -> Self:
        if not re.search(rf"max_\w*tokens|\b{limit}\b", message):
            return self
        if _SHARED_WITH_PROMPT.search(message):
            # Halved, since not every endpoint says truly how long the prompt is.
            window = re.search(r"context length (?:is|of) (?:only )?(\d{4,9})", message)
            half = min(limit, int(window[1]) if window else limit) // 2
            return replace(self, fitting_output=half) if half >= _SMALLEST_FIT else self
        numbers = map(int, re.findall(r"(?<![\w-])\d{4,9}(?![\w-])", message))
        caps = [number for number in numbers if _SMALLEST_CAP <= number < limit]
        return replace(self, most_output=max(caps, default=self.most_output))

    def _next_format(self, refused: Request, message: str) -> str:
        if refused["type"] != "json_schema":
            return "no_format"
        if not refused["json_schema"].get("strict") and re.search("strict|additionalProperties", message):
            return "strict"
        if "no_limits" not in self.names and any(limit in message for limit in _LIMITS):
            return "no_limits"
        if "schema_in_prompt" not in self.names and "contain the word" in message:
            return "schema_in_prompt"
        return "json_mode"

    def _narrowed(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return [self._narrowed(one) for one in schema]
        if not isinstance(schema, dict):
            return schema
        kept = {
            key: value for key, value in schema.items() if not (key in _LIMITS and "no_limits" in self.names)
        }
        for key in kept.keys() & {"items", "prefixItems", "anyOf", "allOf", "oneOf", "additionalProperties"}:
            kept[key] = self._narrowed(kept[key])
        for key in kept.keys() & {"properties", "$defs"}:
            kept[key] = {name: self._narrowed(one) for name, one in kept[key].items()}
        if "properties" in kept and "strict" in self.names:
            kept["additionalProperties"] = False
        return kept


def with_schema(messages: list[dict[str, str]], schema: object) -> list[dict[str, str]]:
    written = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    ending = f"\n\nAnswer with one JSON object that fits this schema:\n{written}"
    return [messages[0] | {"content": messages[0]["content"] + ending}, *messages[1:]]


def limit_key(request: Request) -> str | None:
    """The name under which the request limits the output, if it does."""
    return next((key for key in _LIMIT_KEYS if request.get(key)), None)
