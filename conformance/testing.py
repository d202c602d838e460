"""The suite as pytest tests.

from tffs.conformance import Target
from tffs.conformance.testing import test_conformance

@pytest.fixture(scope="module")
def conformance_target():
    return Target("myfs://scratch")
"""

import contextlib
import shlex

import pytest

from . import catalog
from .results import CannotRun, Verdict
from .session import Session, StartCrashed
from .target import Target


class _Sessions(contextlib.ExitStack):
    """One session for as long as the fixture gives the same target, whatever its scope."""

    target: Target | None = None
    current: Session | str = ""
    """The session, or why it could not begin, so that a plugin that hangs is waited for once."""

    def of(self, target: Target) -> Session:
        if self.target is not target:
            self.close()
            self.target = None
            try:
                self.current = self.enter_context(Session(target))
            except (CannotRun, StartCrashed) as reason:
                self.current = str(reason)
            self.target = target
        if isinstance(self.current, str):
            pytest.fail(self.current, pytrace=False)  # A traceback would show the root's password.
        return self.current


_SESSIONS = pytest.StashKey[_Sessions]()


@pytest.mark.parametrize("case", catalog.cases())
def test_conformance(case: str, conformance_target: Target, request: pytest.FixtureRequest) -> None:
    module = request.node.getparent(pytest.Module)
    sessions = module.stash.setdefault(_SESSIONS, _Sessions())
    module.addfinalizer(sessions.close)  # Added after the fixture's own, so it runs before that.
    session, chosen = sessions.of(conformance_target), catalog.cases()[case]
    if not chosen.applies_to(session.traits):
        pytest.skip("not part of this plugin's profile")
    result = session.run(chosen)
    result.rerun = shlex.join(["pytest", request.node.nodeid])
    if result.verdict is Verdict.UNSUPPORTED:
        pytest.skip(f"unsupported: {result.message}")
    if result.is_bad:
        pytest.fail(f"{result.verdict}: {result.explanation()}", pytrace=False)
