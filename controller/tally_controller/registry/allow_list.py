"""The hosts that a look-up may contact. Without it, a manifest's image could aim us anywhere."""

from collections.abc import Iterable

from yarl import URL

from tally_controller.registry.errors import LookupFailed
from tally_schema.problems import quote
from tally_schema.settings import REGISTRY_RULE

_DEFAULT_PORTS = {"http": 80, "https": 443}


class AllowList:
    def __init__(self, rules: Iterable[str]) -> None:
        self._rules: list[tuple[str, str, int]] = []
        for rule in filter(None, map(REGISTRY_RULE.fullmatch, rules)):
            scheme = rule["scheme"] or "https"
            host = "registry-1.docker.io" if rule["host"] == "docker.io" else rule["host"].strip("[]")
            self._rules.append((scheme, host, int(rule["port"] or _DEFAULT_PORTS[scheme])))

    def permits(self, url: URL) -> bool:
        name = url.raw_host or ""
        return "@" not in url.raw_authority and any(
            (url.scheme, url.port) == (scheme, port)
            and (name.endswith(host[1:]) if host.startswith("*.") else name == host)
            for scheme, host, port in self._rules
        )

    def require(self, url: URL, role: str) -> None:
        if not self.permits(url):
            # Not the whole URL: a redirect's query is often a signature.
            origin = quote(f"{url.scheme}://{url.host_port_subcomponent or ''}", 300)
            raise LookupFailed(f"{role} {origin} is not in the imageRegistries setting")

    def registry_url(self, host: str) -> URL:
        """Plain HTTP is used only for a host that is listed with it and not with HTTPS."""
        try:
            secure, plain = URL(f"https://{host}"), URL(f"http://{host}")
        except ValueError as error:
            raise LookupFailed(f"{quote(host)} is not a valid host") from error
        url = plain if self.permits(plain) and not self.permits(secure) else secure
        self.require(url, "its registry")
        return url
