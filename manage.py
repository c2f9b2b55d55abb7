#!/usr/bin/env python
"""The same as the `cuebook` command."""

from studio.cli import main

if __name__ == "__main__":
    main()
