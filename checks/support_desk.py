"""The support desk's own tools, over a small SQLite shop whose data is invented.

A lookup that misses says what was looked for and what else to try, so that the agent can recover.
"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated

from pydantic import Field

from harness import ToolError, tool

SHOP = Path(__file__).parents[1] / "examples" / "support" / "shop.sql"


@tool(experiments=["support"])
def search_knowledge_base(query: str, limit: Annotated[int, Field(ge=1, le=5)] = 2) -> str:
    """Search the shop's policies by keyword. The best matches come first."""
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
    found = words and _rows("SELECT title, body FROM articles(?) ORDER BY rank LIMIT ?", words, limit)
    if not found:
        titles = ", ".join(row["title"] for row in _rows("SELECT title FROM articles"))
        raise ToolError(f"No article matches {query!r}. There are articles on: {titles}.")
    return "\n".join(f"{title}: {body}" for title, body in found)


@tool(experiments=["support"])
def find_customer(phone: str = "", name: str = "") -> str:
    """Find customers by phone number, or by all or part of a name. Give one of the two."""
    phone, name = phone.strip(), " ".join(name.split())
    if bool(phone) == bool(name):
        raise ToolError("Give either `phone` or `name`.")
    if phone:
        found = _rows("SELECT * FROM customers WHERE replace(phone, '-', '') = ?", re.sub(r"\D", "", phone))
        miss = f"No customer with phone {phone}. It may be mistyped or out of date: try the name."
    else:
        found = _rows("SELECT * FROM customers WHERE instr(lower(name), lower(?))", name)
        miss = f"No customer with a name like {name!r}. Try the surname alone, or the phone number."
    if not found:
        raise ToolError(miss)
    return "\n".join(map(_describe, found))


@tool(experiments=["support"])
def list_orders(customer_id: int) -> str:
    """List a customer's orders, oldest first."""
    if found := _rows("SELECT * FROM orders WHERE customer = ? ORDER BY placed", str(customer_id)):
        return "\n".join(map(_describe, found))
    raise ToolError(f"No orders for customer {customer_id}. The id is the one that find_customer gives.")


def _rows(query: str, *values: object) -> list[sqlite3.Row]:
    """Each lookup gets the shop afresh, in memory: runs on other threads share nothing, and no file is written."""
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.row_factory = sqlite3.Row
        shop.executescript(SHOP.read_text(encoding="utf-8"))
        return shop.execute(query, values).fetchall()


def _describe(row: sqlite3.Row) -> str:
    return ", ".join(f"{column}: {value}" for column, value in dict(row).items() if value is not None)
