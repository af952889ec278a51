"""The state folder: damage, older versions, and the requests that commands leave in it."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from watch_site import ODD

from skstgcl.cli import main
from skstgcl.watch import control, inbox
from skstgcl.watch.state import Folder

pytest_plugins = ["watch_fixtures"]
pytestmark = pytest.mark.filterwarnings("ignore:X (lacks|has columns)")


def flip_a_bit(content, share):
    place = int(share * (len(content) - 1))
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def test_damage_is_noticed_and_the_copy_is_used(site):
    path = site.go(315).folder / "state" / "state.pickle"
    whole = path.read_bytes()
    for damaged in [b"", whole[:500], *(flip_a_bit(whole, n / 7) for n in range(8))]:
        path.write_bytes(damaged)
        with pytest.warns(UserWarning, match=r"state\.pickle is damaged, so its copy is used"):
            assert site.start().open() == [("1", ODD)]
    assert site.go(355).outline() == [("opened", ODD), ("closed", ODD)]


def test_two_damaged_copies_are_refused_and_kept(site):
    paths = list((site.folder / "state").glob("*.pickle"))
    damaged = flip_a_bit(paths[0].read_bytes(), 0.5)
    for path in paths:
        path.write_bytes(damaged)
    with pytest.raises(ValueError, match=r"state.pickle is no state .* damaged"):
        site.start()
    assert [path.read_bytes() for path in paths] == [damaged] * 2


@pytest.mark.parametrize("is_accepted", [False, True])
def test_a_folder_from_before_the_checksum(site, caplog, is_accepted):
    """The first release with a watcher wrote it, at minute 315 of the site."""
    shutil.rmtree(folder := site.folder / "state")
    shutil.copytree(Path(__file__).parent / "saved" / "watcher-format-2", folder)
    if is_accepted:
        (folder / "accept-1").touch()
    fitted_at = site.start().watcher.state.fitted_at
    assert site.samples("incident")[0].labels["urgency"] == "page"
    assert site.go(320).open() == [("1", ODD)] * (not is_accepted)
    site.start().go(338 if is_accepted else 355)
    assert [(line["id"], line["ending"]) for line in site.journal()] == [
        (1, None),
        (1, "new normal" if is_accepted else "recovered"),
    ]
    assert site.watcher.state.fitted_at == fitted_at


@pytest.fixture
def running(site, monkeypatch):
    """The watcher ticks whenever a command waits. ``is_full`` holds for the watcher's writes."""
    disk = SimpleNamespace(is_full=False)

    def fsync(_):
        raise OSError(28, "No space left on device")

    def tick(_=None):
        with monkeypatch.context() as patch:
            if disk.is_full:
                patch.setattr(os, "fsync", fsync)
            site.go(site.minute + 1)

    disk.tick, disk.fsync = tick, fsync
    monkeypatch.setattr(inbox, "time", SimpleNamespace(monotonic=int, time_ns=int, sleep=tick))
    with Folder(site.go(315).folder / "state").locked():
        yield disk


def test_accept_waits_until_it_is_saved(site, running, capsys):
    assert main(["accept", str(site.path), "1"]) == 0
    assert "accepted incident 1" in capsys.readouterr().out
    assert site.open() == site.start().open() == []


def test_accept_says_that_the_watcher_cannot_save_it(site, running, capsys):
    running.is_full = True
    assert main(["accept", str(site.path), "1"]) == 1
    assert "cannot write its state, so nothing has changed" in capsys.readouterr().err
    assert site.go(318).open() == site.start().open() == [("1", ODD)]
    assert site.go(355).outline() == [("opened", ODD), ("closed", ODD)]


def test_accept_says_that_it_cannot_write_the_request(site, running, monkeypatch, capsys):
    monkeypatch.setattr(os, "fsync", running.fsync)
    assert main(["accept", str(site.path), "1"]) == 1
    assert "No space left" in capsys.readouterr().err


def test_a_request_that_nobody_waits_for_lasts_until_there_is_room(site, running):
    inbox.send(site.folder / "state", "accept", id=1)
    running.is_full = True
    running.tick()
    assert site.open() == [("1", ODD)]
    assert site.start().go(318).open() == []


@pytest.mark.parametrize(
    ("command", "arguments", "reason"),
    [
        ("accept", {"id": 7}, "Incident 7 is no longer open"),
        ("accept", {"colour": "red"}, "does not know the request"),
        ("dance", {}, "does not know the request"),
    ],
)
def test_a_refusal_reaches_the_sender(site, running, command, arguments, reason):
    with pytest.raises(ValueError, match=reason):
        control.ask(site.watcher.config, command, "do it", **arguments)
    assert (site.open(), list(site.folder.glob("state/request-*"))) == ([("1", ODD)], [])
