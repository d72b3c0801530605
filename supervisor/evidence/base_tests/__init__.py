"""The base's tests judge the new code, and the card's tests are tried on the base's code.

``planning.py`` makes the commits for those cross-checks, and ``outcome.py`` says what their results mean. No test
runner's output is parsed, so this works in any language.
"""
