"""The public names and their signatures, as a snapshot. A line that changes or goes is a break."""

import inspect
import os
from pathlib import Path

import hitcube
import hitcube.dask

SNAPSHOT = Path(__file__).with_name("interface.txt")


def describe(name, value):
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters.values()
        bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
        yield f"{name}{inspect.Signature(bare)}"
    elif inspect.isclass(value):
        yield f"{name}: {value.__base__.__name__}"
        members = dict.fromkeys(inspect.get_annotations(value)) | vars(value)
        for member in sorted(it for it in members if it == "__init__" or not it.startswith("_")):
            yield from describe(f"{name}.{member}", members[member])
    else:
        yield name


def test_the_interface_is_the_stored_one():
    text = "".join(
        f"{line}\n"
        for module in (hitcube, hitcube.dask)
        for name in module.__all__
        for line in describe(f"{module.__name__}.{name}", getattr(module, name))
    )
    if os.environ.get("INSTA_UPDATE") == "always":
        SNAPSHOT.write_text(text)
    assert text == SNAPSHOT.read_text()
