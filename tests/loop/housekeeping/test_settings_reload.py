"""A running supervisor follows its settings."""

import signal

from tests.support.waiting import eventually


def test_a_changed_setting_reaches_the_running_supervisor(meerkat, folder):
    meerkat("config", "set", "MAX_CONCURRENCY", "0")
    card = meerkat.add(folder, "One", "--run", "true")
    meerkat.start()
    eventually(lambda: "MAX_CONCURRENCY is 0" in (meerkat.show(card)["waiting"] or ""))

    meerkat("config", "unset", "MAX_CONCURRENCY")

    meerkat.reaches(card, "in_review")


def test_an_edited_file_is_reloaded_and_a_bad_edit_keeps_the_last_good_settings(meerkat, folder):
    meerkat("config", "set", "MAX_CONCURRENCY", "0")
    card, file = meerkat.add(folder, "One", "--run", "true"), meerkat.root / ".env.claude"
    supervisor = meerkat.start()

    file.write_text("MEERKAT_TASKPANEL_MAX_CONCURRENCY=lots\n")
    supervisor.send_signal(signal.SIGHUP)
    eventually(lambda: f"{file}:1" in meerkat.log())
    assert meerkat.status_of(card) == "todo"

    file.write_text("MEERKAT_TASKPANEL_MAX_CONCURRENCY=1\n")
    meerkat.reaches(card, "in_review")
