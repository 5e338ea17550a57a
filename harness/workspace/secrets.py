"""Which variables look secret, and text with their values and this machine's paths taken out."""

import os
import re
from collections.abc import Mapping

_ENDINGS = "APIKEY|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?"  # also at the end of a word: PGPASSWORD
_WORDS = "KEYS?|PASS|PWD|PAT|AUTH|AUTHORIZATION|COOKIES?|DSN|JWT|BEARER|WEBHOOK|CONNECTION_STRING|CUSTOM_HEADERS"
_NAME = re.compile(rf"(?:{_ENDINGS}|(?:^|_)(?:{_WORDS}))\d*(?:_|$)", re.IGNORECASE)
_PREFIXES = "sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza"
_VALUE = re.compile(rf"://[^/\s:@]*:[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE|^(?:{_PREFIXES})[\w-]{{12}}")
_SHORTEST = 8  # a shorter value would be found in text that has nothing to do with it


def secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in ("PWD", "OLDPWD") and (_NAME.search(name) or _VALUE.search(value))
    }


class Redactor:
    def __init__(self, places: Mapping[str, str], public: str = "") -> None:
        """`places` says how to spell each absolute path. A value within `public` is no secret: SORT_KEY=accuracy."""
        values = {value: name for name, value in secrets().items() if len(value) >= _SHORTEST and value not in public}
        self._secrets = sorted(values.items(), key=lambda item: -len(item[0]))
        self._places = {path: spelling for path, spelling in places.items() if path.strip("/")}
        paths = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._paths = re.compile(rf"(?<![\w.~-])({paths or '(?!)'})(/|(?![\w-]))")

    def secrets(self, text: str) -> str:
        for value, name in self._secrets:
            text = text.replace(value, f"[{name}]")
        return text

    def everything(self, text: str) -> str:
        text = self.secrets(text)
        return self._paths.sub(self._spell, text) if "/" in text else text

    def restore(self, text: str) -> str:
        """Put this machine's paths back where `everything` has spelt one by a name."""
        paths = {spelling: path for path, spelling in reversed(self._places.items()) if spelling[0] in "(~"}
        names = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
        return re.sub(rf"(?<![\w./~-])(?!~(?!/))(?:{names or '(?!)'})(?![\w-])", lambda match: paths[match[0]], text)

    def _spell(self, match: re.Match[str]) -> str:
        spelling = self._places[match[1]]
        return "" if spelling == "." and match[2] else spelling + match[2]
