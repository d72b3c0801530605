import json
import os
from pathlib import Path

import pytest

from tests.support.waiting import missing

# By category: whether it is exclusive, and its skills' slugs and names.
CATEGORIES = {
    "web-framework": (True, {"react": "React", "vue-composition-api": "Vue"}),
    "web-meta-framework": (True, {"nextjs": "Next.js", "nuxt": "Nuxt", "astro": "Astro"}),
    "web-styling": (False, {"tailwind": "Tailwind CSS", "scss-modules": "SCSS Modules"}),
    "web-client-state": (True, {"pinia": "Pinia", "zustand": "Zustand"}),
    "web-testing": (False, {"vitest": "Vitest", "playwright-e2e": "Playwright"}),
    "web-realtime": (True, {"websockets": "WebSockets"}),
    "api-api": (True, {"hono": "Hono", "fastify": "Fastify"}),
    "api-database": (True, {"drizzle": "Drizzle", "prisma": "Prisma"}),
    "api-auth": (True, {"clerk": "Clerk"}),
    "api-commerce": (False, {"stripe": "Stripe"}),
    "shared-tooling": (False, {"biome": "Biome", "eslint-prettier": "ESLint & Prettier"}),
    "infra-ci-cd": (False, {"docker": "Docker"}),
    "cli-framework": (True, {"cli-commander": "Commander"}),
}
REQUIRED = {"web-framework", "api-api"}
DESCRIPTIONS = {"tailwind": "Tailwind CSS v4"}
REQUIRES = {"nextjs": "react", "zustand": "react", "nuxt": "vue-composition-api", "pinia": "vue-composition-api"}
RIVALS = [
    {"react", "vue-composition-api"},
    {"nextjs", "nuxt", "astro"},
    {"hono", "fastify"},
    {"drizzle", "prisma"},
    {"biome", "eslint-prettier"},
]
STACKS = {
    ("next-shop", "Next.js SaaS", "Hono, Drizzle, Clerk, Stripe"): {
        "web-developer": ["react", "nextjs", "tailwind", "zustand", "biome"],
        "web-tester": ["react", "vitest"],
        "api-developer": ["hono", "drizzle", "clerk", "stripe", "biome"],
        "api-tester": ["hono", "vitest"],
        "reviewer": ["react", "hono"],
    },
    ("nuxt-site", "Nuxt Site", "Pinia, Fastify, Prisma"): {
        "web-developer": ["vue-composition-api", "nuxt", "pinia"],
        "api-developer": ["fastify", "prisma"],
    },
    ("small-cli", "CLI Tool", "Commander, Vitest"): {
        "cli-developer": ["cli-commander", "vitest", "eslint-prettier"],
        "cli-tester": [],
    },
}
CATEGORY_OF = {slug: category for category, (_, names) in CATEGORIES.items() for slug in names}
IDS = {slug: f"{category}-{slug}" for slug, category in CATEGORY_OF.items()}


@pytest.fixture
def catalog_file(tmp_path):
    categories = {
        key: {
            "id": key,
            "displayName": key.partition("-")[2].title(),
            "domain": key.partition("-")[0],
            "exclusive": is_exclusive,
            "required": key in REQUIRED,
        }
        for key, (is_exclusive, _) in CATEGORIES.items()
    }
    document = {
        "version": "1.0.0",
        "categories": categories,
        "skills": {IDS[slug]: _skill(slug) for slug in IDS},
        "suggestedStacks": [_stack(*labels, held) for labels, held in STACKS.items()],
    }
    path = tmp_path / "catalog.json"
    path.write_text(json.dumps(document, indent=1))
    return path


@pytest.fixture
def real():
    """A folder with the published catalog, rosters, preload mapping and verdicts, which are not ours to ship."""
    if not os.environ.get("MEERKAT_TEST_STACK"):
        missing("MEERKAT_TEST_STACK does not name a folder with the real catalog")
    return Path(os.environ["MEERKAT_TEST_STACK"])


def _skill(slug):
    name = CATEGORIES[CATEGORY_OF[slug]][1][slug]
    rivals = sorted(other for group in RIVALS if slug in group for other in group - {slug})
    return {
        "id": IDS[slug],
        "slug": slug,
        "displayName": name,
        "category": CATEGORY_OF[slug],
        "description": DESCRIPTIONS.get(slug, f"Patterns for {name}"),
        "usageGuidance": f"Use when working with {name}.",
        "conflictsWith": [{"skillId": IDS[other], "reason": "They do one job"} for other in rivals],
        "requires": [{"skillIds": [IDS[REQUIRES[slug]]], "needsAny": False}] if slug in REQUIRES else [],
    }


def _stack(key, name, description, held):
    return {
        "id": key,
        "name": name,
        "description": description,
        "philosophy": "Start small",
        "allSkillIds": list(dict.fromkeys(IDS[slug] for slugs in held.values() for slug in slugs)),
        "skills": {
            agent: {CATEGORY_OF[slug]: [IDS[s] for s in slugs if CATEGORY_OF[s] == CATEGORY_OF[slug]] for slug in slugs}
            for agent, slugs in held.items()
        },
    }
