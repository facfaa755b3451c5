"""Lists the packages, since pyproject.toml cannot both rename folders and leave one out."""

from setuptools import find_namespace_packages, setup

packages = []
for folder in ("client", "node", "origin", "privacy", "proto"):
    inside = find_namespace_packages(folder, exclude=["vscode*"])
    packages += [f"memspace.{folder}", *(f"memspace.{folder}.{name}" for name in inside)]
setup(packages=packages)
