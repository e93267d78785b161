import re
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from lipwire import InputError
from lipwire.bridges.feedback import tune
from lipwire.bundled import BUILTIN_MODEL
from lipwire.daemon.config import load_config
from lipwire.deploy import installation
from lipwire.devices.writer import wav_bytes
from lipwire.service import keys
from support import lipwire, program

UNIT = "etc/systemd/system/lipwire.service"


def install(root, model=None, config=None, board=None, i2s=False):
    changes = installation.plan(root, model, config, board, i2s=i2s).changes
    for change in changes:
        installation.apply(change)
    return changes


@pytest.fixture
def bridged(tmp_path):
    """Settings that ask for every bridge."""
    (folder := tmp_path / "project").mkdir()
    (folder / "secret.txt").write_text("open sesame")
    (folder / "ding.wav").write_bytes(wav_bytes(tune("wake")))
    (folder / "do.toml").write_text('[[action]]\nintent = "stop"\nrun = ["date"]')
    (folder / "board.toml").write_text(
        'feedback = { wake = "ding.wav", accepted = true }\n[wyoming]\n'
        '[mqtt]\nusername = "ana"\npassword_file = "secret.txt"\n[actions]\nfile = "do.toml"\n'
    )
    return folder / "board.toml"


class Keyed:
    """A project that lists ana and ben, installed once. Its two folders of clients are `here` and `there`."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        self.here, self.there = folder / "clients", self.root / "etc/lipwire/keys/clients"
        for name in ("pi", "ana", "ben", "cy"):
            keys.create(folder, name)
        self.allow("ana", self.here)
        self.allow("ben", self.here)
        (folder / "b.toml").write_text('[events]\nsecret_key = "pi.key_secret"\nclient_keys = "clients"')
        self.install()

    def allow(self, name, where):
        keys.allow(self.folder / f"{name}.key", where)

    def install(self):
        install(self.root, config=self.folder / "b.toml")
        assert install(self.root, config=self.folder / "b.toml") == install(self.root) == []
        return [path.stem for path in keys.listed(self.there)]


def test_a_dry_run_lists_what_a_real_one_writes_and_a_second_changes_nothing(tmp_path):
    planned = lipwire("service", "install", "--root", tmp_path, "--dry-run")
    assert UNIT in planned.stdout
    assert not list(tmp_path.iterdir())
    assert lipwire("service", "install", "--root", tmp_path).stdout == planned.stdout
    assert install(tmp_path) == []


def test_the_units_pass_systemds_own_check_which_can_fail(tmp_path, bridged):
    def verify(unit):
        command = [program("systemd-analyze"), "verify", "--recursive-errors=no", unit]
        return subprocess.run(command, capture_output=True, text=True)

    install(tmp_path, config=bridged)
    for unit in (tmp_path / UNIT).parent.glob("*.service"):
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


def test_what_was_allowed_and_revoked_in_the_installed_folder_stays(tmp_path):
    project = Keyed(tmp_path)
    keys.revoke("ben", project.there)
    project.allow("cy", project.there)
    assert project.install() == ["ana", "cy"]
    again = lipwire("service", "install", "--config", tmp_path / "b.toml", "--root", project.root)
    assert "ben was revoked" in again.stderr
    (project.there / "ana.key").unlink()
    project.allow("ben", project.there)
    assert project.install() == ["ben", "cy"]


def test_a_key_that_was_revoked_before_any_install_had_seen_it_stays_out(tmp_path):
    project = Keyed(tmp_path)
    project.allow("cy", project.here)
    project.allow("cy", project.there)
    keys.revoke("cy", project.there)
    assert project.install() == ["ana", "ben"]


def test_a_key_that_is_replaced_in_the_project_is_replaced_in_the_service(tmp_path):
    project = Keyed(tmp_path)
    (project.here / "ben.key").write_bytes((tmp_path / "cy.key").read_bytes())
    assert project.install() == ["ana", "ben"]
    assert keys.read_public(project.there / "ben.key") == keys.read_public(tmp_path / "cy.key")


def test_lists_that_differ_with_no_record_of_why_are_not_guessed_at(tmp_path):
    project = Keyed(tmp_path)
    project.there.with_name("offered.json").unlink()
    (project.there / "ben.key").unlink()
    with pytest.raises(InputError, match="Make them agree"):
        project.install()
    keys.revoke("ben", project.here)
    assert project.install() == ["ana"]


def test_settings_that_name_no_model_keep_the_one_that_is_installed(tmp_path):
    def installed():
        return Path(load_config(tmp_path / "etc/lipwire/board.toml").model).name

    (new := tmp_path / "new.toml").write_text("# mine\n[mic]\ngain_db = 3")
    for model, wanted in ((None, "builtin"), (str(BUILTIN_MODEL), "model.lwm"), ("builtin", "builtin")):
        install(tmp_path, model)
        install(tmp_path, config=new)
        assert installed() == wanted


def test_each_bridges_table_adds_a_unit_with_its_files_and_removing_it_takes_the_unit_away(tmp_path, bridged):
    def units():
        return sorted(path.stem for path in (tmp_path / UNIT).parent.rglob("*.service"))

    install(tmp_path, config=bridged)
    assert units() == sorted(2 * ["lipwire", "lipwire-actions", "lipwire-mqtt", "lipwire-wyoming"])
    assert install(tmp_path) == []
    for name, table in load_config(tmp_path / "etc/lipwire/board.toml").bridges.items():
        for key, path in table.files.items():
            assert Path(path).read_bytes() == Path(load_config(bridged).bridges[name].files[key]).read_bytes()
            assert Path(path).parent == tmp_path / "etc/lipwire/files"
            assert stat.S_IMODE(Path(path).stat().st_mode) == 0o600

    bridged.write_text("[wyoming]")
    assert installation.plan(tmp_path, None, bridged, None, i2s=False).retired == [
        "lipwire-mqtt",
        "lipwire-actions",
    ]
    install(tmp_path, config=bridged)
    assert units() == sorted(2 * ["lipwire", "lipwire-wyoming"])


def test_a_unit_of_the_owners_is_neither_removed_nor_replaced(tmp_path, bridged):
    install(tmp_path)
    (own := (tmp_path / UNIT).with_stem("lipwire-mqtt")).write_text("[Service]")
    install(tmp_path)
    with pytest.raises(InputError, match="of your own"):
        install(tmp_path, config=bridged)
    assert own.read_text() == "[Service]"


@pytest.mark.parametrize(
    ("file", "text", "cure"),
    [
        ("board.toml", '[mqtt]\nbroker = "http://x"', "mqtt://HOST"),
        ("board.toml", '[wyoming]\nuri = "10350"', "Write it like"),
        ("board.toml", '[feedback]\nwake = "absent.wav"', "absent.wav"),
        ("do.toml", '[[action]]\nwake = true\nrun = ["aplay", "ding.wav"]', "could not reach"),
        ("do.toml", '[[action]]\nwake = true\nrun = ["/home/ana/bin/lamp"]', "could not reach"),
    ],
)
def test_a_bridge_that_could_not_run_installs_nothing(tmp_path, bridged, file, text, cure):
    bridged.with_name(file).write_text(text)
    with pytest.raises(InputError, match=cure):
        install(tmp_path, config=bridged)
    assert not (tmp_path / "etc").exists()


def test_no_command_in_a_unit_needs_the_offline_package(tmp_path, bridged):
    """After an editable install it is in a folder of its own, which the sandbox hides."""
    install(tmp_path, config=bridged)
    units = "".join(path.read_text() for path in (tmp_path / UNIT).parent.glob("*.service"))
    commands = re.findall(r"^Exec\w+=.* -m lipwire (.*)", units, re.MULTILINE)
    hidden = "import sys; sys.modules['lipwire_export'] = None; from lipwire.cli.main import main; main()"
    assert len(commands) == 5
    for command in commands:
        subprocess.run([sys.executable, "-c", hidden, *shlex.split(command), "--help"], check=True)


def test_the_cameras_authority_and_the_brokers_are_each_copied(tmp_path):
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=ca -keyout key -out"
    for name in ("a.pem", "b.pem"):
        subprocess.run(
            [program("openssl"), *request.split(), name], cwd=tmp_path, check=True, capture_output=True
        )
    (source := tmp_path / "b.toml").write_text(
        '[camera]\ndevice = "https://127.0.0.1/v"\nca_file = "a.pem"\n'
        '[mqtt]\nbroker = "mqtts://127.0.0.1"\nca_file = "b.pem"'
    )
    install(tmp_path / "root", config=source)
    config = load_config(tmp_path / "root/etc/lipwire/board.toml")
    for copy, name in ((Path(config.camera.ca_file), "a.pem"), (Path(config.mqtt.ca_file), "b.pem")):
        assert copy.is_relative_to(tmp_path / "root")
        assert copy.read_bytes() == (tmp_path / name).read_bytes()
