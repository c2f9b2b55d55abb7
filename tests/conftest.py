pytest_plugins = [
    "tests.support.requirements",
    "tests.support.studio",
    "tests.support.installation",
    "tests.support.browser",
    "tests.support.real_model",
]
