"""Ask the reader for one metric's result."""

from harness.claims import Claim, Claims, choose


def read_printed(text, name, options, split):
    (result,) = choose(Claims.of_text(text), name, options, split).values()
    return result


def read_results(files, name, options, split):
    (result,) = choose(Claims.of_files(files), name, options, split).values()
    return result


def is_result(found):
    return isinstance(found, Claim) and not found.other_split
