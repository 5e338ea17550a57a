"""One file for each library that the recorder watches. They run inside the script's Python, as `runtime` does.

A source has a line `MODULES = [...]` and a function `patch(module)`. It is loaded when the script first imports one of
those modules, and `patch` is called as soon as each has run. A name that ends in a dot stands for a whole package.
The files without `MODULES` are shared by several sources.
"""
