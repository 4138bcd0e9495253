"""How people sign in to this installation, from the environment."""

from functools import cache
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    HttpUrl,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from core.base.errors import InvalidError

Method = Literal["oidc", "proxy"]
_PREFIX = "VETLOOP_"
_OWN: dict[Method, tuple[str, ...]] = {
    "oidc": ("oidc_issuer", "oidc_client_id", "oidc_client_secret"),
    "proxy": ("proxy_header", "proxy_addresses"),
}


class SignIn(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    public_url: HttpUrl | None = None
    oidc_issuer: HttpUrl | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_claim: str = "email"
    cookie_secret: Annotated[SecretStr, Field(min_length=32)] | None = None
    proxy_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    proxy_addresses: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = ()

    @field_validator("proxy_addresses", mode="before")
    @classmethod
    def _listed(cls, given: object) -> object:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _whole(self) -> Self:
        """Refuse an incomplete or contradictory set-up.

        Half a set-up must not start a server that is open to all.
        """
        begun = [method for method, names in _OWN.items() if any(getattr(self, name) for name in names)]
        if len(begun) > 1:
            raise ValueError("set up either OpenID Connect or a proxy, not both")
        if self.public_url and not begun:
            raise ValueError(f"{_PREFIX}PUBLIC_URL needs {_PREFIX}OIDC_ISSUER or {_PREFIX}PROXY_HEADER")
        for method in begun:
            wanted = ["public_url", *_OWN[method], *["cookie_secret"] * (method == "oidc")]
            if missing := [_PREFIX + name.upper() for name in wanted if not getattr(self, name)]:
                raise ValueError(f"also set {', '.join(missing)}")
        if self.public_url and self.public_url.path != "/":
            raise ValueError(f"{_PREFIX}PUBLIC_URL takes no path")
        if any(network.prefixlen == 0 for network in self.proxy_addresses):
            raise ValueError(f"{_PREFIX}PROXY_ADDRESSES must name the proxy, not every address")
        return self

    @property
    def method(self) -> Method | None:
        return "oidc" if self.oidc_issuer else "proxy" if self.proxy_header else None

    @property
    def origin(self) -> str | None:
        """The public URL's origin, as a browser sends it."""
        return str(self.public_url).rstrip("/") if self.public_url else None

    @property
    def discovery_url(self) -> str:
        return f"{str(self.oidc_issuer).rstrip('/')}/.well-known/openid-configuration"

    def check_may_listen_on(self, host: str) -> None:
        try:
            is_loopback = ip_address(host).is_loopback
        except ValueError:
            raise InvalidError(f"The host must be an IP address, such as 127.0.0.1, not “{host}”.") from None
        if not (is_loopback or self.method):
            raise InvalidError(
                f"Vetloop does not listen on {host} without sign-in, as anyone could then approve. "
                f"Set up OpenID Connect ({_PREFIX}OIDC_ISSUER) or a trusted proxy ({_PREFIX}PROXY_HEADER): "
                "see docs/guide/team.md."
            )

    def is_proxy(self, address: str) -> bool:
        return any(ip_address(address) in network for network in self.proxy_addresses)


@cache
def configured_sign_in() -> SignIn:
    try:
        return SignIn()
    except ValidationError as error:
        fault = error.errors()[0]
        variable = "".join(f"{_PREFIX}{str(name).upper()}: " for name in fault["loc"][:1])
        why = fault["msg"].removeprefix("Value error, ")
        # Not chained: the original quotes the secrets.
        raise InvalidError(f"Sign-in is set up wrongly: {variable}{why}.") from None
