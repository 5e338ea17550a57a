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

# Outside credentials, a key is a column or a field, and a token is a piece of text.
_DATA_WORD = re.compile(r"(?:^|(?<=_))(?:KEYS?|TOKEN)(?=_|$)", re.IGNORECASE)
_OF_A_LOCK = re.compile("API|ACCESS|PRIVATE|CRYPT|SIGN|MASTER|LICEN|SSH|SESSION", re.IGNORECASE)
_WORD = r"(?:[a-z]{1,13}|[A-Z]{1,13}|[A-Z][a-z]{1,12})(?:[A-Z][a-z]{1,12}){0,2}(?:I[dD])?\d{0,2}"
_FIELD_NAMES = re.compile(rf"_?{_WORD}(?:(?:[_./ ]|, ?){_WORD}){{0,7}}")
_SPECIAL_TOKEN = re.compile(r"<[|/]?[A-Za-z_]{1,20}\|?>|\[[A-Z]{1,10}\]")


def secrets() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _is_secret(name, value)}


def _is_secret(name: str, value: str) -> bool:
    if _VALUE.search(value):
        return True
    if name in ("PWD", "OLDPWD") or not _NAME.search(name):
        return False
    if _NAME.search(_DATA_WORD.sub("", name)) or _OF_A_LOCK.search(name):
        return True
    # A real key is random, so PRIMARY_KEY=patient_id and PAD_TOKEN=<pad> are settings.
    return not (_SPECIAL_TOKEN if "TOKEN" in name.upper() else _FIELD_NAMES).fullmatch(value)


def is_missing_secret(name: str) -> bool:
    """Return whether this variable is not set, and would be a secret if it were."""
    return name not in os.environ and _NAME.search(name) is not None


def placeholder(secret: str) -> str:
    """Return what a command gets in place of a secret when nothing is sent, since an SDK wants some key even then."""
    without_password = re.sub(r"://[^/\s]*@", "://user:none@", secret)
    return without_password if without_password != secret else "no-key-is-needed-in-a-replay"


def secret_in(command: str) -> str:
    """Return what to call the first secret that a command spells out, or nothing if it has none."""
    for name, value in secrets().items():
        if len(value) >= _SHORTEST and value in command:
            return name
    for name, value in re.findall(r"""(?=(?<![\w-])(\w+(?==)|--[\w-]+)(?:=| +)['"]?([^\s'"$-][^\s'"]+))""", command):
        variable = name.lstrip("-").replace("-", "_").upper()
        is_named = _NAME.search(variable.rpartition("_")[2]) and len(value) >= _SHORTEST and not os.path.exists(value)
        if is_named and _is_secret(variable, value):
            return str(variable)
    return "API_KEY" if any(map(_VALUE.search, [command, *re.split(r"""[\s='":]+""", command)])) else ""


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
