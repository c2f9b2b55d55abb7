pytest_plugins = ["tests.support.requirements"]
