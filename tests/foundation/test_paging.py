import httpx
import pytest

from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.transport.client import Address, BoardClient


@pytest.mark.anyio
async def test_no_card_is_skipped_when_earlier_ones_leave_between_two_pages():
    tasks = [{"id": str(number)} for number in range(500)]

    def answer(request):
        page = tasks[int(request.url.params["offset"]) :][: int(request.url.params["limit"])]
        del tasks[:8]
        return httpx.Response(200, json={"ok": True, "data": {"tasks": page}})

    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        cards = await BoardClient(http, Address("http://board.invalid"), AUTOMATION).cards()

    assert [card.id for card in cards] == list(map(str, range(500)))
