"""A store URL, taken apart. No message here repeats any of it, since it may hold a password."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from redis.asyncio.connection import (
    AbstractConnection,
    Connection,
    SSLConnection,
    UnixDomainSocketConnection,
    parse_url,
)
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from calibrant.errors import InvalidInput

_SCHEMES = ["unix", "redis", "rediss"] + [
    f"{base}+{topology}" for base in ("redis", "rediss") for topology in ("sentinel", "cluster")
]
_TLS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname")
_LOGIN = ("username", "password")


class Address(NamedTuple):
    host: str
    # 0 for a Unix socket, whose path is the host.
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


@dataclass(frozen=True)
class RedisUrl:
    scheme: str
    seeds: list[Address]
    sentinel_service: str
    options: dict[str, Any] = field(repr=False)
    sentinel_options: dict[str, Any] = field(repr=False)

    @property
    def topology(self) -> str:
        return self.scheme.partition("+")[2] or "standalone"

    def __str__(self) -> str:
        return f"{self.scheme}://{','.join(map(str, self.seeds))}"

    def connection(self, address: Address, sentinel: bool = False) -> AbstractConnection:
        # redis-py's defaults differ by constructor. Timeouts and resending are decided above it.
        options: dict[str, Any] = {
            **(self.sentinel_options if sentinel else self.options),
            "protocol": 2,
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": None,
            "socket_connect_timeout": None,
            "driver_info": None,
        }
        if self.scheme == "unix":
            return UnixDomainSocketConnection(path=address.host, **options)
        kind = SSLConnection if self.scheme.startswith("rediss") else Connection
        return kind(host=address.host, port=address.port, socket_keepalive=True, **options)


def parse(url: str) -> RedisUrl:
    if url.partition("://")[0].lower() not in _SCHEMES:
        schemes = ", ".join(f"{scheme}://" for scheme in _SCHEMES)
        raise InvalidInput(f"must start with sqlite:/// or one of {schemes}", "store")
    try:
        return _parse(url)
    except InvalidInput:
        raise
    except ValueError:
        problem = "is not a valid URL; percent-encode any / ? # @ or [ in a password"
        raise InvalidInput(problem, "store") from None


def _parse(url: str) -> RedisUrl:
    parts = urlsplit(url)
    if "@" in parts.path + parts.query or parts.fragment:
        raise ValueError("a password has cut the URL short")
    base, _, topology = parts.scheme.partition("+")
    login, at, hosts = parts.netloc.rpartition("@")
    path, service = parts.path, ""
    if topology == "sentinel":
        service, _, database = path.strip("/").partition("/")
        path = f"/{database}"
        if not service:
            raise InvalidInput("name the service: redis+sentinel://host:26379/mymaster", "store")
    if base != "unix" and path.strip("/") and not path.strip("/").isdecimal():
        raise InvalidInput("only a database number may follow the host", "store")

    seeds = []
    for host in hosts.split(","):
        options: dict[str, Any] = dict(parse_url(f"{base}://{login}{at}{host}{path}?{parts.query}"))
        options.pop("connection_class", None)
        if base == "unix":
            seeds.append(Address(options.pop("path", ""), 0))
        else:
            port = options.pop("port", 26379 if service else 6379)
            seeds.append(Address(options.pop("host", "localhost"), port))
    if len(seeds) > 1 and not topology:
        raise InvalidInput("several hosts need redis+sentinel:// or redis+cluster://", "store")

    allowed = ["db", *_LOGIN]
    allowed += _TLS if base == "rediss" else []
    allowed += [f"sentinel_{name}" for name in _LOGIN if service]
    if not options.keys() <= set(allowed):
        raise InvalidInput(f"this kind of URL takes only {', '.join(allowed)}", "store")
    if options.get("ssl_cert_reqs", "none") not in ("none", "optional", "required"):
        raise InvalidInput("ssl_cert_reqs must be required, optional or none", "store")
    sentinel_options = {name: options.pop(f"sentinel_{name}", None) for name in _LOGIN}
    sentinel_options |= {name: options[name] for name in _TLS if name in options}
    return RedisUrl(parts.scheme, seeds, unquote(service), options, sentinel_options)
