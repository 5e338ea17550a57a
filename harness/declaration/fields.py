"""The kinds of value that every part of a declaration is made of."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _printable(text: str) -> str:
    if "\0" in text or not text.strip():
        raise ValueError("it is blank, or holds a NUL character")
    return text


Text = Annotated[str, Field(min_length=1), AfterValidator(_printable)]
_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value, Text | list[Text])
Texts = Annotated[list[Text], _ONE_OR_MANY]


class Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
