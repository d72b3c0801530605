"""Whether a card's new tests prove anything. This is information, and never a warning."""

from loopstate.lifecycle.record import NewTests

SENTENCES = {
    NewTests.FAIL: "Its tests fail without the change.",
    NewTests.PASS: "Its tests do not fail without the change.",
    NewTests.UNKNOWN: "Its tests could not be tried without the change.",
}
