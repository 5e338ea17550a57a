"""Notebooks for tests."""

import json


def notebook(*cells):
    """The text of a notebook. Each cell is its source and the result that was saved with it, if any."""
    written = [{"cell_type": "markdown", "metadata": {}, "source": "Others got accuracy=0.5."}]
    for source, saved in cells:
        result = {"output_type": "execute_result", "execution_count": 1, "metadata": {}, "data": {"text/plain": saved}}
        outputs = [result] if saved else []
        written.append(
            {"cell_type": "code", "metadata": {}, "execution_count": 1, "source": source, "outputs": outputs}
        )
    kernel = {"name": "the-authors-own", "display_name": "Python 3", "language": "python"}
    return json.dumps({"cells": written, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4})
