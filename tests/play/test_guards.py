"""What a link may not do, tried on a sitting of our own over loopback."""

import asyncio
import json
import socket
import stat
from urllib.parse import urlsplit

import aiohttp
import pytest

from tatonne.play import Sitting
from tests.play.worlds import pot


async def until(link, **wanted):
    while True:
        link.heard.append(message := await link.receive_json(timeout=10))
        if wanted.items() <= message.items():
            return message


async def seated(session, sitting):
    links = [await session.ws_connect(f"{link}/socket") for link in sitting.links.values()]
    for link in links:
        link.heard = []
        await link.send_json({"type": "join"})
    for link in links:
        await until(link, phase="briefing")
        await link.send_json({"type": "ready", "part": 0})
    for link in links:
        await until(link, phase="playing")
    return links


def move(action, step=0, **more):
    return json.dumps({"type": "move", "part": 0, "step": step, "action": action} | more)


def on(sitting, trial):
    async def main():
        async with aiohttp.ClientSession() as session:
            await trial(session)

    with sitting:
        asyncio.run(main())
    return sitting.close().tables


def test_bad_messages_are_refused_and_the_game_goes_on(tmp_path):
    sitting = Sitting(pot(), out=tmp_path)
    bad = {
        move(3): "not allowed now",  # the mask
        move(4): "out of range",
        move(-1): "out of range",
        move(0.5): "not one of the choices",
        move([1, 1]): "1 number",
        move(1, step=1): "not begun",
        move(1, part=1): "not in that game",
        move(1, seat="giver_1"): "not understood",
        move(float("nan")): "not understood",
        move("1"): "not understood",
        move(True): "not understood",
        move([0] * 501): "not understood",
        "[" * 5000: "not understood",
        '{"type": "end"}': "not understood",
        '{"type": "finish"}': "cannot be done now",
    }

    async def trial(session):
        first, second = await seated(session, sitting)
        for text, why in bad.items():
            await first.send_str(text)
            assert why in (await first.receive_json())["why"], text
        await first.send_str(move(2))
        await first.send_str(move(1))
        assert "already" in (await until(first, type="refused"))["why"]
        await second.send_str(move(1))
        await until(first, type="step")
        await first.send_str(move(1))
        assert "already" in (await until(first, type="refused"))["why"]

        await first.send_str(" " * 20_000)
        assert (await first.receive()).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG
        again = await session.ws_connect(f"{sitting.links['P1']}/socket")
        assert [line["action"] for line in (await again.receive_json())["history"]] == [2]
        await again.send_str(move(0, step=1))
        assert (await again.receive_json())["type"] == "saved"
        for _ in range(150):
            await again.send_str(move(0, step=1))
        whys = [frame.json()["why"] async for frame in again]
        assert "Too many" in whys[-1] and len(whys) < 150
        with pytest.raises(aiohttp.WSServerHandshakeError, match="429"):
            await session.ws_connect(f"{sitting.links['P1']}/socket")

        await second.send_str(move(2, step=1))
        await until(second, type="step", step=2)

    moves = on(sitting, trial)["moves"]
    assert moves.select("action", "made_by").rows() == [(action, "person") for action in (2, 1, 0, 2)]


def test_a_link_opens_one_seat_and_nothing_else(tmp_path):
    sitting = Sitting(pot(), out=tmp_path)
    address, heard = urlsplit(sitting.host_link), []
    base, hosts, mine = f"http://{address.netloc}", address.path.split("/")[2], sitting.links["P1"].split("/")[-1]
    assert address.hostname == "127.0.0.1"
    with pytest.raises(ConnectionRefusedError):  # the same port of ours, at another address of loopback
        socket.create_connection(("127.0.0.2", address.port))
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("links.csv", "access.json")} == {0o600}

    async def trial(session):
        for path in ("", f"host/{mine}", f"host/{mine}/overview", f"seat/{hosts}", f"seat/{mine[:-1]}/socket"):
            assert (await session.get(f"{base}/{path}")).status == 404, path
        assert (await session.get(f"{base}/static/..%2Fweb.py")).status == 404
        assert (await session.post(f"{base}/host/{mine}/end")).status == 404
        page = await session.get(sitting.links["P1"])
        assert page.headers["Referrer-Policy"] == "no-referrer" and "Set-Cookie" not in page.headers

        first, second = await seated(session, sitting)
        await second.send_str(move(2))
        await until(second, type="saved")
        await first.send_str(move(1))
        await until(first, type="step")
        heard.append(json.dumps(first.heard))
        await session.ws_connect(f"{sitting.links['P1']}/socket")
        assert (await first.receive()).data == 4000  # one window at a time

    purses = on(sitting, trial)["moves"]["seen.purse"]
    assert repr(purses[0]) in heard[0]
    for secret in (repr(purses[1]), "P2", hosts, sitting.links["P2"].split("/")[-1]):
        assert secret not in heard[0]
    assert not any(word in (tmp_path / "journal.jsonl").read_text() for word in (mine, hosts, "127.0.0.1", "aiohttp"))


def test_the_host_starts_a_group_that_is_short(tmp_path):
    sitting = Sitting(pot(), out=tmp_path)

    async def trial(session):
        link = await session.ws_connect(f"{sitting.links['P2']}/socket")
        await link.send_json({"type": "join"})
        assert [(await link.receive_json())["phase"] for _ in range(2)] == ["welcome", "lobby"]
        await session.post(f"{sitting.host_link}/start")
        rules = (await link.receive_json())["rules"]
        assert (rules["other_people"], rules["agents"]) == (0, 1)

    assert on(sitting, trial)["pay"]["group"].to_list() == [None, 1]
    assert "has not ended" in sitting.close().panels[0].note


def test_the_host_pauses_and_ends_and_a_broken_game_stops_alone(tmp_path):
    sitting = Sitting(pot(play={"groups": 2, "people": "giver_0"}), set={"world.breaks_on": 2}, out=tmp_path)

    async def trial(session):
        first, second = await seated(session, sitting)
        await session.post(f"{sitting.host_link}/pause")
        await second.send_str(move(1))
        assert "paused" in (await until(second, type="refused"))["why"]
        await session.post(f"{sitting.host_link}/resume")
        await first.send_str(move(2))
        await until(first, phase="finished")
        await second.send_str(move(1))
        await until(second, type="step")
        overview = await (await session.post(f"{sitting.host_link}/end")).json()
        assert sorted(group["failure"] for group in overview["groups"]) == ["", "ZeroDivisionError: the pot broke"]
        await until(second, phase="finished")

    assert on(sitting, trial)["pay"]["own_moves"].to_list() == [0, 1]
    account = sitting.close().panels[0].note
    assert "0 of 2 groups" in account and "stopped on a fault" in account and "did not finish" in account
