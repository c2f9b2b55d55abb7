pytest_plugins = [
    "tests.support.requirements",
    "tests.support.studio",
    "tests.support.installation",
    "tests.support.browser",
    "tests.support.local_models",
    "tests.support.real_model",
]
