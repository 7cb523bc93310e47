"""The dry run. It runs in the project's interpreter, where jaxlint is not installed.

`boot.py` loads this package by path, so imports of jaxlint's modules must be relative here.
"""
