#!/usr/bin/env bash
# Runs pytest with these arguments: first the tests that can share the processors, and then, one
# at a time, those marked `alone`. A lock would not do, since fixtures go on working between tests.
set -uo pipefail
none_chosen=5

# The distribution's pytest belongs to its Python, which need not be the first on the PATH.
/usr/bin/python3 -m pytest "$@" -m 'not alone'
shared=$?
((shared <= 1 || shared == none_chosen)) || exit "$shared"
/usr/bin/python3 -m pytest "$@" -m alone --numprocesses=0
alone=$?

((shared == none_chosen)) && exit "$alone"
((alone == none_chosen)) && exit "$shared"
exit "$((shared | alone))"
