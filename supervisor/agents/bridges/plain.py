"""The bridge to a CLI with no protocol: what it prints is its answer, and exit code 0 is success."""

import codecs
import os
import select
import subprocess
import sys
from collections.abc import Iterator

from supervisor.agents.bridges import emit, extended, read_arguments

LONGEST_LINE = 4000
PIPE_READS = 16  # enough to empty a pipe


def output_of(agent: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """It ends with the agent, although a server that the agent has started may keep the pipe open."""
    assert agent.stdout
    reads_left = PIPE_READS
    while reads_left:
        has_ended = agent.poll() is not None
        if select.select([agent.stdout], [], [], 0 if has_ended else 0.1)[0]:
            if not (data := os.read(agent.stdout.fileno(), 65536)):
                return
            yield data
        reads_left -= has_ended


def main() -> int:
    options, command = read_arguments()
    env = {**os.environ, "MEERKAT_MODEL": options.get("model", "")}
    try:
        agent = subprocess.Popen(command, stdout=subprocess.PIPE, env=env, close_fds=False)  # it holds the card's lock
    except OSError as error:
        sys.stderr.write(f"Cannot start {command[0]}: {error.strerror}\n")
        return 127
    emit("started")
    answer = rest = ""
    for text in codecs.iterdecode(output_of(agent), "utf-8", "replace"):
        answer = extended(answer, text)
        lines, _, rest = (rest + text).rpartition("\n")
        if len(rest) > LONGEST_LINE:
            lines, rest = f"{lines}\n{rest}", ""
        emit("said", text=lines)
    emit("said", text=rest)
    if (code := agent.wait()) == 0:
        emit("answer", text=answer.strip())
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
