"""The base of every value that a receipt holds. None is changed once it is built."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Fields that a later version added are kept, so that a receipt always opens whole.
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)
