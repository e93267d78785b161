import stat
import subprocess

import pytest

from lipwire import InputError
from lipwire.bundled import BUILTIN_MODEL
from lipwire.service import installation, keys
from lipwire.service.config import load_config
from support import lipwire, program

UNIT = "etc/systemd/system/lipwire.service"


def install(root, model=None, config=None, board=None, i2s=False):
    changes = installation.plan(root, model, config, board, i2s=i2s)
    for change in changes:
        installation.apply(change)
    return changes


def test_a_dry_run_lists_what_a_real_one_writes_and_a_second_changes_nothing(tmp_path):
    planned = lipwire("service", "install", "--root", tmp_path, "--dry-run")
    assert UNIT in planned.stdout
    assert not list(tmp_path.iterdir())
    assert lipwire("service", "install", "--root", tmp_path).stdout == planned.stdout
    assert install(tmp_path) == []


def test_the_unit_passes_systemds_own_check_which_can_fail(tmp_path):
    def verify(unit):
        command = [program("systemd-analyze"), "verify", "--recursive-errors=no", unit]
        return subprocess.run(command, capture_output=True, text=True)

    install(tmp_path)
    for unit in (tmp_path / UNIT, installation.FIRMWARE / "systemd/lipwire.service"):
        result = verify(unit)
        assert result.returncode == 0, result.stderr
    (tmp_path / UNIT).write_text((tmp_path / UNIT).read_text().replace("WatchdogSec", "WatchDogSec"))
    assert verify(tmp_path / UNIT).returncode


def test_the_owners_settings_and_model_survive(tmp_path):
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/model").write_text("Raspberry Pi Zero 2 W Rev 1.0\0")
    install(tmp_path, str(BUILTIN_MODEL))
    settings = tmp_path / "etc/lipwire/board.toml"
    assert "Zero 2 W" in settings.read_text()
    edited = settings.read_text().replace("gain_db = 0", "gain_db = 12")
    settings.write_text(edited)
    assert install(tmp_path) == []
    install(tmp_path, board="pi5")
    assert load_config(settings).model == str(tmp_path / "etc/lipwire/model.lwm")
    assert settings.with_suffix(".toml.old").read_text() == edited


def test_a_project_is_copied_with_its_keys(tmp_path):
    project, root = tmp_path / "project", tmp_path / "root"
    for name in ("pi", "ana", "ben"):
        keys.allow(keys.create(project, name)[0], project / "friends")
    text = (
        "[events]\nbind = 'tcp://*:5556'\nsecret_key = 'pi.key_secret'  # mine\nclient_keys = \"friends\"\n"
    )
    (project / "board.toml").write_text(text)
    install(root, str(BUILTIN_MODEL), project / "board.toml")
    keys.revoke("ben", project / "friends")
    install(root, str(BUILTIN_MODEL), project / "board.toml")
    home = root / "etc/lipwire"
    assert load_config(home / "board.toml").events.secret_key == str(home / "keys/board.key_secret")
    assert "# mine" in (home / "board.toml").read_text()
    assert stat.S_IMODE((home / "keys/board.key_secret").stat().st_mode) == 0o600
    assert [path.stem for path in keys.listed(home / "keys/clients")] == ["ana", "pi"]


def test_a_bad_model_installs_nothing(tmp_path):
    with pytest.raises(InputError, match="not a lipwire model"):
        install(tmp_path, __file__)
    assert not list(tmp_path.iterdir())


def test_the_i2s_driver_is_added_once(tmp_path):
    boot = tmp_path / "boot/firmware/config.txt"
    boot.parent.mkdir(parents=True)
    boot.write_text("#dtoverlay=googlevoicehat-soundcard\n[cm5]\notg_mode=1")
    install(tmp_path, i2s=True)
    assert install(tmp_path, i2s=True) == []
    assert boot.read_text().splitlines().count("dtoverlay=googlevoicehat-soundcard") == 1
    assert "otg_mode=1\n" in boot.read_text()
