from dataclasses import replace

import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.stack.catalog.acquiring import acquire
from supervisor.stack.intent import gaps, offer, surplus
from supervisor.stack.wishes import read_wishes, vocabulary


@pytest.fixture
def catalog(catalog_file):
    return acquire(catalog_file, None, None, {})


def ids(offered):
    return [candidate.stack.id for candidate in offered.candidates]


@pytest.mark.parametrize(
    ("text", "wanted", "refused", "unplaced"),
    [
        ("I'd like Sign-In, and PAYMENTS!", ["sign-in", "billing"], [], []),
        ("an AI chat for dentists", ["AI features"], [], ["dentists"]),
        ("a site with no backend or login but maps", ["a browser app", "maps"], ["an API", "sign-in"], []),
        ("we don’t need a database", [], ["a database"], []),
        ("a no-code, mobile-friendly website", ["a browser app"], [], ["code"]),
        ("网店", [], [], ["网店"]),
        ("", [], [], []),
    ],
)
def test_an_intent_is_read_for_surfaces_and_concerns(text, wanted, refused, unplaced):
    wishes = read_wishes(text)
    assert [topic.name for topic in wishes.wanted] == wanted
    assert [topic.name for topic in wishes.refused] == refused
    assert wishes.unplaced == unplaced


def test_every_phrase_of_the_vocabulary_finds_its_topic():
    for topic in vocabulary().topics:
        assert [phrase for phrase in topic.words if topic not in read_wishes(phrase).wanted] == []


def test_each_candidate_says_what_it_answers_and_what_it_does_not(catalog):
    offered = offer(catalog, "a SaaS with billing")
    assert [(candidate.stack.id, candidate.reason) for candidate in offered.candidates] == [
        ("next-shop", "It covers a browser app, an API, a SaaS and billing."),
        ("nuxt-site", "It covers a browser app and an API; does not cover a SaaS or billing."),
    ]
    assert offered.uncovered == []


def test_wishes_that_nothing_meets_and_unknown_words_are_named(catalog):
    assert offer(catalog, "a realtime, multilingual website for beekeepers").uncovered == [
        "No offered stack covers live updates. The catalog has skills to add by hand, in web-realtime.",
        "No offered stack covers translations. This catalog has no skill for that.",
        "These words were not understood, and played no part: beekeepers.",
    ]


def test_when_nothing_fits_the_offer_says_so(catalog):
    offered = offer(catalog, "a desktop app")
    assert offered.uncovered[0].startswith("No stack fits this intent.")
    assert [c.reason for c in offered.candidates] == [
        "It answers no part of the intent; does not cover a desktop app."
    ] * 2


def test_a_named_library_counts(catalog):
    offered = offer(catalog, "a Next.js website", ["web-meta-framework-nextjs", "retired"])
    assert (ids(offered), offered.uncovered) == (["next-shop", "nuxt-site"], [])
    assert offered.candidates[1].reason == "It covers a browser app; does not use Next.js; adds an API."


def test_what_was_ruled_out_counts_against_a_stack(catalog):
    second = offer(catalog, "a website without login").candidates[1]
    assert second.reason == "It covers a browser app; adds an API; brings sign-in, which you ruled out."


def test_a_crowd_of_like_stacks_does_not_hide_the_one_that_answers_the_rest(catalog):
    shop, _, cli = catalog.stacks
    crowded = replace(catalog, stacks=[*(replace(shop, id=f"shop-{n}") for n in range(5)), cli])
    assert ids(offer(crowded, "a SaaS with a CLI")) == ["shop-0", "shop-1", "shop-2", "small-cli"]


def test_a_catalog_offers_no_more_stacks_than_it_has(catalog):
    assert ids(offer(replace(catalog, stacks=catalog.stacks[:1]), "a CLI")) == ["next-shop"]
    with pytest.raises(MeerkatError, match="no stacks to offer"):
        offer(replace(catalog, stacks=()), "a CLI")


def test_a_retired_skill_meets_no_wish_whatever_the_stack_says(catalog):
    stack = replace(catalog.stacks[1], description="Payments", skills=["api-commerce-retired"])
    assert gaps(catalog, "billing", stack) == [
        "Nuxt Site does not cover billing. The catalog has skills to add by hand, in api-commerce."
    ]


def test_the_surplus_is_grouped_and_leaves_out_what_was_asked_for(catalog):
    assert surplus(catalog, "a website with billing", catalog.stacks[0], ["web-testing-vitest"]) == [
        "It brings an API (Hono and Drizzle), with api-developer and api-tester, which you did not ask for.",
        "It covers more than you asked for: sign-in (Clerk) and a database (Drizzle).",
    ]
    assert surplus(catalog, "a tested CLI", catalog.stacks[2]) == []


@pytest.mark.parametrize(
    ("intent", "best"),
    [
        ("a SaaS with billing", "nextjs-saas-starter"),
        ("a multilingual blog", "astro-content-fullstack"),
        ("an iOS and Android app with login", "expo-mobile-fullstack"),
        ("a command-line tool to rename photos", "cli-ink-oclif"),
        ("a chatbot with semantic search", "nextjs-ai-saas"),
        ("a simple website, no backend", "react-old-school"),
        ("a web app in a monorepo", "nextjs-turborepo-fullstack"),
    ],
)
def test_the_real_catalog_offers_the_plain_answer_first(real, intent, best):
    assert ids(offer(acquire(real / "catalog.json", None, None, {}), intent))[0] == best


def test_react_in_a_terminal_or_on_a_phone_is_no_browser_app(real):
    catalog = acquire(real / "catalog.json", None, None, {})
    lacking = [stack.id for stack in catalog.stacks if gaps(catalog, "a website", stack)]
    assert lacking == ["expo-mobile-fullstack", "cli-ink-oclif"]
