"""A notebook's kernel: when a cell shows each number."""

from ..runtime.start import noting_output

MODULES = ["ipykernel.iostream", "ipykernel.displayhook", "ipykernel.zmqshell"]
_WRITERS = {"OutStream": "write", "ZMQShellDisplayHook": "write_format_data", "ZMQDisplayPublisher": "publish"}


def patch(module: object) -> None:
    for name, method in _WRITERS.items():
        owner = vars(module).get(name)
        if owner and owner.__module__ == vars(module)["__name__"]:
            setattr(owner, method, noting_output(getattr(owner, method)))
