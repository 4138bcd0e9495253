"""A project's endpoint, models and prices. Nothing is set until a person sets it."""

import math
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from core.base.sections import Section

Tier = Literal["cheap", "strong"]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _checked_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    if not url:
        return url
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
        raise ValueError("give an address such as https://api.example.com/v1")
    if parts.username is not None or parts.query or parts.fragment or not url.isprintable():
        raise ValueError("the address is stored, so it may hold no password and no query")
    return url


BaseUrl = Annotated[str, Field(max_length=500), AfterValidator(_checked_url)]


class Model(BaseModel, frozen=True):
    """A model's name and prices. Prices are in dollars for a million tokens."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    input_price: Dollars = 0
    output_price: Dollars = 0
    # Such models refuse a temperature, and spend output tokens before they answer.
    reasons: bool = False

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6

    @property
    def priced(self) -> bool:
        return bool(self.input_price or self.output_price)


class Models(Section):
    section = "models"

    base_url: BaseUrl = ""
    cheap: Model | None = None
    strong: Model | None = None
    timeout_s: Annotated[float, Field(gt=0, le=1800)] = 60
    parallel_calls: Annotated[int, Field(ge=1, le=32)] = 4
    # Off for endpoints that offer only JSON mode. The schema then goes in the prompt.
    enforces_schema: bool = True

    @property
    def ready(self) -> bool:
        return bool(self.base_url and (self.cheap or self.strong))

    def choose(self, tier: Tier) -> Model | None:
        """The model for a tier. With only one model set, it serves for both."""
        return (self.cheap or self.strong) if tier == "cheap" else (self.strong or self.cheap)


def likely_tokens(text: str) -> int:
    """An estimate of the text's tokens: one for about four ASCII characters, or for a Chinese character."""
    narrow = len(text.encode("ascii", "ignore"))
    return math.ceil(narrow / 4) + len(text) - narrow
