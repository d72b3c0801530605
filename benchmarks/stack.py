"""How long ``meerkat stack`` takes on 200 workspaces with 50,000 source files, and on a half and a quarter of that.

    .tools/venv/bin/python -m benchmarks.stack

The peer, measured in turn with it, is a Python process that merely reads every file.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (50, 100, 200)
FILES_EACH = 250
ROUNDS = 3
TARGET_SECONDS = 5
NOISE = 1.15
LIBRARIES = ["react", "zod", *(f"library-{number}" for number in range(18))]
BODY = """
// Shows one row of the list.
export function Row({ item, onPick }: Props) {
  const label = `${item.name} (${item.count})`;
  return <li className="row" onClick={() => onPick(item.id)}>{label}</li>;
}
"""
CATALOG = {
    "version": "1.0.0",
    "categories": {"web-framework": {"id": "web-framework", "domain": "web", "exclusive": True, "required": True}},
    "skills": {
        "web-framework-react": {
            "id": "web-framework-react",
            "slug": "react",
            "displayName": "React",
            "category": "web-framework",
        }
    },
    "suggestedStacks": [
        {"id": "web", "name": "Web", "skills": {"web-developer": {"web-framework": ["web-framework-react"]}}}
    ],
}
READ_ALL = """
import os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(f"{folder}/{name}", "rb") as file:
            file.read()
"""


def generate(top: Path, workspaces: int) -> None:
    lock = ["lockfileVersion: '9.0'\nimporters:"]
    for number in range(workspaces):
        folder = top / "packages" / f"app-{number}"
        for file in range(FILES_EACH):
            path = folder / "src" / f"feature-{file // 25}" / f"row-{file}.tsx"
            path.parent.mkdir(parents=True, exist_ok=True)
            names = ("react", LIBRARIES[file % len(LIBRARIES)], "./props", "../theme")
            path.write_text("".join(f'import {{ one, two }} from "{name}";\n' for name in names) + BODY * 8)
        manifest = {"name": folder.name, "dependencies": dict.fromkeys(LIBRARIES, "^19.0.0")}
        (folder / "package.json").write_text(json.dumps(manifest))
        lock.append(f"  packages/{folder.name}:\n    dependencies:")
        lock += (f"      {name}:\n        specifier: ^19.0.0\n        version: 19.1.0" for name in LIBRARIES)
    lock.append("packages:")
    lock += (f"  deep-{n}@1.0.0:\n    resolution: {{integrity: sha512-{'a' * 88}}}\n" for n in range(workspaces * 150))
    (top / "pnpm-lock.yaml").write_text("\n".join(lock))
    (top / "pnpm-workspace.yaml").write_text("packages: [packages/*]\n")
    (top / "package.json").write_text("{}")


def seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-I", *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure(workspaces: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        top, catalog = Path(scratch, "repository"), Path(scratch, "catalog.json")
        generate(top, workspaces)
        catalog.write_text(json.dumps(CATALOG))
        rounds = [
            (seconds("-m", "supervisor", "stack", top, "--catalog", catalog, "--json"), seconds("-c", READ_ALL, top))
            for _ in range(ROUNDS)
        ]
    return min(ours for ours, _ in rounds), min(peer for _, peer in rounds)


def main() -> int:
    print(f"| Workspaces | Source files | `meerkat stack`, best of {ROUNDS} | Reading every file | Ratio |")
    print("|---:|---:|---:|---:|---:|")
    times = {}
    for size in SIZES:
        times[size], peer = measure(size)
        print(f"| {size} | {size * FILES_EACH:,} | {times[size]:.2f} s | {peer:.2f} s | {times[size] / peer:.1f} |")
    largest = SIZES[-1]
    is_linear = all(times[largest] / times[size] <= NOISE * largest / size for size in SIZES)
    is_quick = times[largest] < TARGET_SECONDS
    print(f"\nUnder {TARGET_SECONDS} s: {is_quick}. Grows no faster than the input: {is_linear}.")
    return 0 if is_quick and is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
