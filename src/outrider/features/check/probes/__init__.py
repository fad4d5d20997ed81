"""Small files that are loaded into a test runner to make it report each test. They decide nothing.

They run in the project's interpreters, so they import nothing of Outrider's. Each launch of a
runner creates one file in $OUTRIDER_REPORTS, named for its format, and then hides that variable
from whatever its tests start. $OUTRIDER_ONLY names a JSON list of the tests that are wanted, which
a runner may exceed. With $OUTRIDER_LIST, pytest runs none of them, and reports each as skipped.
"""
