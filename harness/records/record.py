"""The base of every value that a receipt holds."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Fields that a later version added are kept, so that a receipt always opens whole.
    model_config = ConfigDict(extra="allow", defer_build=True)
