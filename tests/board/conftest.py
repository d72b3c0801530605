import pytest

from tests.board.harness import Board


@pytest.fixture(scope="package")
def board(tmp_path_factory):
    """One board for all tests that only add cards of their own. It must end cleanly, with nothing in its log."""
    board = Board(tmp_path_factory.mktemp("board-home"))
    try:
        board.ready().call("PUT", "/projects/demo", {"name": "Demo"})
        yield board
    finally:
        assert board.stop() == (0, "")


@pytest.fixture
def start(home):
    """Starts boards that this test may stop or break."""
    boards = []

    def start(**options):
        boards.append(Board(home, **options))
        return boards[-1]

    yield start
    for board in boards:
        if not board.process.stderr.closed:
            board.process.kill()
            board.ended()
