# The manual: its generated pages are current, its walkthrough works, and its links lead somewhere.

python3 scripts/reference.py target/debug/pagu --check
pytest --quiet -p no:cacheprovider tests/manual
