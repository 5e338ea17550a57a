"""A receipt as a file, sealed with a digest of itself."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.errors import ReadError
from harness.records.receipt import FORMAT, Receipt
from harness.workspace.digests import of_bytes


def with_digest(receipt: Receipt) -> Receipt:
    return receipt.model_copy(update={"digest": _digest(receipt.model_dump(mode="json"))})


def seal(receipt: Receipt) -> bytes:
    """Return the receipt's file, which holds its digest."""
    fields = with_digest(receipt).model_dump(mode="json")
    return json.dumps(fields, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def read_receipt(path: Path, shown: str = "") -> Receipt:
    shown = shown or str(path)
    advice = "restore it from git, or delete it so that the next passing run is stored"
    try:
        content = path.read_bytes()
        if re.search(rb"^<{7} ", content, re.MULTILINE):
            raise ReadError(
                f"{shown} has a merge conflict, and two receipts cannot be merged line by line",
                help="take one side whole with `git checkout --ours` or `--theirs`, then run again",
            )
        fields = json.loads(content)
        if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise ReadError(f"{shown} has format {fields['format']}, which needs a newer harness", help="upgrade it")
        receipt = Receipt.model_validate(fields)
    except OSError as error:
        raise ReadError(f"cannot read {shown}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'the whole'}: {first['msg']}"
        raise ReadError(f"{shown} is not a receipt ({cause})", help=advice) from None
    except (ValueError, RecursionError) as error:
        raise ReadError(f"{shown} is damaged: it is not JSON ({error})", help=advice) from None
    if receipt.digest != _digest(fields):
        raise ReadError(f"{shown} was edited: it does not match its own digest", help=advice)
    return receipt


def _digest(fields: dict[str, Any]) -> str:
    """Of the content, so that a formatter or a change of line endings does not count as an edit."""
    content = {key: value for key, value in fields.items() if key != "digest"}
    whole = json.loads(json.dumps(content), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return of_bytes(json.dumps(whole, sort_keys=True, separators=(",", ":")).encode())
