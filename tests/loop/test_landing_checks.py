def test_a_check_that_is_added_after_the_delivery_guards_the_landing(meerkat, repo):
    card = meerkat.add(repo, "Break", "--run", "touch broken")
    meerkat.run_until_idle()
    meerkat("project", "set", "shop", "--verify", "test ! -e broken")

    assert "did not land" in meerkat("accept", card, expect=1).stdout
    assert not (repo / "broken").exists()
