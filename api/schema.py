"""What openapi.json says beyond the routes' own declarations: the key, the headers and files."""

from typing import Any

from fastapi import FastAPI, Response

from core.base.rights import NEEDS

_SCOPES = " ".join(f"`{need}`: {meaning}." for need, meaning in NEEDS.items())
_HEADERS = {
    "project": ("X-Vetloop-Project", "The project, percent-encoded. By default the key's own, or `default`."),
    "actor": ("X-Vetloop-Actor", "Who decides, percent-encoded. A key or a sign-in takes its place."),
}
_COMPONENTS = {
    "securitySchemes": {
        "key": {
            "type": "http",
            "scheme": "bearer",
            "description": f"An API key, required once sign-in is on. Its scopes are these. {_SCOPES}",
        }
    },
    "parameters": {
        key: {"name": name, "in": "header", "description": meaning, "schema": {"type": "string"}}
        for key, (name, meaning) in _HEADERS.items()
    },
}


class Api(FastAPI):
    """The application, with the components that `Route` refers to."""

    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"] |= _COMPONENTS
        # Generators name a class by its title, which FastAPI repeats for a model's input and output forms.
        for name, model in schema["components"]["schemas"].items():
            model["title"] = name
        return schema


def file_reply(media_type: str) -> dict[str, Any]:
    """The options of a route whose reply is a file and not JSON."""
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}
