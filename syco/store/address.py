"""Where a database is, read from a URL and written back as one, with its password kept out of messages."""

import re
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from syco.errors import StoreError

SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
# An @ after the first @ or / means that a password was cut short there, and its rest would be shown as a host.
SPLIT_PASSWORD = re.compile(r"[^@/]*[@/][^?]*@")
SHOWN = ("user", "host", "hostaddr", "port", "dbname", "service")  # Several of the others are secrets.
# The keepalives notice a server that vanished without closing the connection.
DEFAULTS = {"application_name": "syco", "connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10"}


@dataclass(frozen=True)
class Address:
    """libpq's connection parameters. The overrides apply to syco's own connections, and are no part of the URL."""

    parameters: dict[str, str] = field(repr=False)
    overrides: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, url: str) -> Self:
        """Read a libpq URL, a SQLAlchemy URL with any driver, or libpq's `host=… dbname=…`."""
        # It repeats nothing of the URL, because in a malformed one any part may be the password.
        unreadable = StoreError(
            "The database URL (SYCO_DATABASE_URL or --db) cannot be read. Write it as "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for / and %25 for % in a password."
        )
        text = url.strip()
        if scheme := SCHEME.match(text):
            if SPLIT_PASSWORD.match(text, scheme.end()):
                raise unreadable
            text = "postgresql://" + text[scheme.end() :]
        try:
            parameters = {name: str(value) for name, value in conninfo_to_dict(text).items()}
        except (psycopg.Error, UnicodeError):
            raise unreadable from None
        if not re.fullmatch(r"[\d,]*", parameters.get("port", "")):
            raise unreadable
        return cls(parameters)

    def changed(self, **parameters: str) -> Self:
        return replace(self, parameters=self.parameters | parameters)

    @property
    def conninfo(self) -> str:
        return make_conninfo("", **(DEFAULTS | self.parameters | self.overrides | {"client_encoding": "UTF8"}))

    @property
    def url(self) -> str:
        """A form that both libpq and SQLAlchemy read. It holds the password, if one was given."""
        rest = dict(self.parameters)
        login = quote(rest.pop("user", ""), safe="")
        if login and "password" in rest:
            login += ":" + quote(rest.pop("password"), safe="")
        host = ""
        if re.fullmatch(r"[\w.-]+", rest.get("host", "")):
            host = rest.pop("host") + (f":{rest.pop('port')}" if "port" in rest else "")
        name = quote(rest.pop("dbname", ""), safe="")
        query = urlencode(rest, safe="/,", quote_via=quote)
        return f"postgresql://{login}{'@' if login else ''}{host}/{name}{'?' if query else ''}{query}"

    def __str__(self) -> str:
        return Address({name: value for name, value in self.parameters.items() if name in SHOWN}).url
